package libprof;

/** Knows whether the agent is in this JVM. It may be attached at any time. */
final class Agent {
  private static final int CALLS_PER_LOOK_AT_CLOCK = 256;
  private static final long NANOS_BETWEEN_TRIES = 1_000_000_000L;

  // Races on these only make a try come sooner or later.
  private static boolean present = find();
  private static int calls;
  private static long lastTry = System.nanoTime();

  private Agent() {}

  static boolean isPresent() {
    return present || (++calls % CALLS_PER_LOOK_AT_CLOCK == 0 && isTimeToTry() && isPresentNow());
  }

  static boolean isPresentNow() {
    if (!present && find()) present = true;
    return present;
  }

  private static boolean isTimeToTry() {
    long now = System.nanoTime();
    if (now - lastTry < NANOS_BETWEEN_TRIES) return false;
    lastTry = now;
    return true;
  }

  private static boolean find() {
    try {
      // The agent defines it once the class beside it is ready for use.
      Class.forName("libprof.internal.Ready", false, Agent.class.getClassLoader());
      return true;
    } catch (ClassNotFoundException | LinkageError | SecurityException e) {
      return false;
    }
  }
}
