import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;

/**
 * Each line of input names a step: leak, leakHuge, cache, dropCache, garbage or gc. Ends with its
 * input, and prints how much has leaked.
 */
public class Leak {
  private static final int MEGABYTE = 1 << 20;
  private static final List<Object> LEAKED = new ArrayList<>(100000);
  private static final List<Object> CACHE = new ArrayList<>(100000);
  private static long leakedBytes;
  static Object kept;

  static void leak() {
    for (int i = 0; i < 2048; i++) LEAKED.add(new long[126]);
    leakedBytes += 2 * MEGABYTE;
  }

  static void leakHuge() {
    LEAKED.add(new byte[2 * MEGABYTE - 16]);
  }

  static void cache() {
    for (int i = 0; i < 2048; i++) CACHE.add(new int[252]);
    CACHE.add(new byte[2 * MEGABYTE - 16]);
  }

  static void garbage() {
    for (int i = 0; i < 24; i++) {
      for (int j = 0; j < 1024; j++) kept = new char[504];
      kept = new byte[MEGABYTE - 16];
    }
    kept = null;
  }

  public static void main(String[] args) throws IOException {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
    System.out.println("ready");
    int steps = 0;
    for (String step; (step = input.readLine()) != null; ) {
      if (step.equals("leak")) leak();
      if (step.equals("leakHuge")) leakHuge();
      if (step.equals("cache")) cache();
      if (step.equals("dropCache")) CACHE.clear();
      if (step.equals("garbage")) garbage();
      if (step.equals("gc")) System.gc();
      System.out.println("finished " + ++steps + ".");
    }
    Workload.report(true, "leaked=" + leakedBytes);
  }
}
