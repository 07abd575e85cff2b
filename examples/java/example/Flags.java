package example;

/** The command line. */
final class Flags {
  static final String USAGE =
      "usage: example-service [--load SECONDS] [--regress-after SECONDS] [--port PORT]"
          + " [--threads platform|virtual]";
  static final int UNSET = -1;
  private static final int MAX_SECONDS = 1_000_000;
  private static final int MAX_PORT = 65_535;

  int loadSeconds = UNSET;
  int regressAfterSeconds = Integer.MAX_VALUE; // Never.
  int port; // 0 picks a free one.
  boolean virtualThreads;

  /** Throws IllegalArgumentException, with a message for the user. */
  Flags(String[] args) {
    for (int i = 0; i < args.length; i += 2) {
      String flag = args[i];
      String value = i + 1 < args.length ? args[i + 1] : "";
      if (flag.equals("--load")) {
        loadSeconds = number(flag, value, MAX_SECONDS);
      } else if (flag.equals("--regress-after")) {
        regressAfterSeconds = number(flag, value, MAX_SECONDS);
      } else if (flag.equals("--port")) {
        port = number(flag, value, MAX_PORT);
      } else if (flag.equals("--threads")) {
        if (!value.matches("platform|virtual")) {
          throw new IllegalArgumentException("--threads takes platform or virtual");
        }
        virtualThreads = value.equals("virtual");
      } else {
        throw new IllegalArgumentException("unknown flag " + flag);
      }
    }
  }

  private static int number(String flag, String value, int max) {
    if (!value.matches("[0-9]{1,9}") || Integer.parseInt(value) > max) {
      throw new IllegalArgumentException(flag + " takes a whole number from 0 to " + max);
    }
    return Integer.parseInt(value);
  }
}
