package example;

/** GET /report makes garbage: adding a row copies all the rows before it. */
final class Report {
  private static final int ROWS = 500;

  private Report() {}

  static String handle() {
    return "report of " + concatenateRows().length() + " characters";
  }

  private static String concatenateRows() {
    String csv = "";
    for (int row = 0; row < ROWS; row++) {
      csv = csv.concat("order " + row + ",water bottle,shipped\n");
    }
    return csv;
  }
}
