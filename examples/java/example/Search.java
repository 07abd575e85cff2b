package example;

import java.util.Random;
import java.util.concurrent.TimeUnit;

/** GET /search burns CPU: with no index, each query is compared with every product's name. */
final class Search {
  private static final int PRODUCTS = 4000;
  private static final char[] QUERY = "insulated stainless steel water bottle, blue".toCharArray();

  private final char[][] names = new char[PRODUCTS][QUERY.length];
  private final long startNanos = System.nanoTime();
  private final long regressAfterNanos;

  /** The regression stands for a bad deployment: from then on, results are ranked slowly. */
  Search(int regressAfterSeconds) {
    regressAfterNanos = TimeUnit.SECONDS.toNanos(regressAfterSeconds);
    Random random = new Random(1);
    for (char[] name : names) {
      for (int i = 0; i < name.length; i++) {
        name[i] = (char) ('a' + random.nextInt(26));
      }
    }
  }

  String handle() {
    int[] distances = scanWholeCatalog();
    boolean regressed = System.nanoTime() - startNanos >= regressAfterNanos;
    int best = regressed ? rankByComparingAllPairs(distances) : closest(distances);
    return "best match: product " + best;
  }

  private int[] scanWholeCatalog() {
    int[] distances = new int[PRODUCTS];
    int[] row = new int[QUERY.length + 1];
    for (int i = 0; i < PRODUCTS; i++) {
      distances[i] = editDistance(names[i], row);
    }
    return distances;
  }

  private static int editDistance(char[] name, int[] row) {
    for (int j = 0; j < row.length; j++) {
      row[j] = j;
    }
    for (char letter : name) {
      int diagonal = row[0]++;
      for (int j = 1; j < row.length; j++) {
        int replace = diagonal + (letter == QUERY[j - 1] ? 0 : 1);
        diagonal = row[j];
        row[j] = Math.min(replace, Math.min(row[j], row[j - 1]) + 1);
      }
    }
    return row[QUERY.length];
  }

  private static int closest(int[] distances) {
    int best = 0;
    for (int i = 1; i < distances.length; i++) {
      if (distances[i] < distances[best]) {
        best = i;
      }
    }
    return best;
  }

  /** The same answer as closest(), in quadratic time. */
  private static int rankByComparingAllPairs(int[] distances) {
    int[] ranking = new int[distances.length];
    for (int i = 0; i < distances.length; i++) {
      int rank = 0;
      for (int j = 0; j < distances.length; j++) {
        int limit = j < i ? distances[i] + 1 : distances[i]; // Ties keep their order.
        rank += distances[j] < limit ? 1 : 0;
      }
      ranking[rank] = i;
    }
    return ranking[0];
  }
}
