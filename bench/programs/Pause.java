import java.util.Arrays;

/**
 * Usage: Pause DEPTH SECONDS. Reads the clock in a tight loop, DEPTH compiled frames deep, and
 * reports the median interruption.
 */
public final class Pause {
  private static final long SHORTEST_GAP_NANOS = 1000;
  private static final int WARM_UP_CALLS = 30_000;
  private static final long WARM_UP_CALL_NANOS = 10_000;

  private static final long[] gaps = new long[400_000];
  private static int gapCount;

  public static void main(String[] args) {
    int depth = Integer.parseInt(args[0]);
    long nanos = (long) (Double.parseDouble(args[1]) * 1e9);
    Workload.threadCpuSeconds(); // Loads its classes.
    for (int i = 0; i < WARM_UP_CALLS; i++) descend(depth, WARM_UP_CALL_NANOS);

    long cpuMicros = (long) (measure(depth, nanos) * 1e6);
    Arrays.sort(gaps, 0, gapCount);
    double median = gaps[gapCount / 2] / 1e3;
    Workload.report(true, "median_gap_us=" + median + " gaps=" + gapCount + " cpu_us=" + cpuMicros);
  }

  /** Returns the CPU seconds used. This frame tells measured samples from the warm-up's. */
  private static double measure(int depth, long nanos) {
    double start = Workload.threadCpuSeconds();
    gapCount = 0;
    descend(depth, nanos);
    return Workload.threadCpuSeconds() - start;
  }

  private static void descend(int depth, long nanos) {
    if (depth > 1) {
      descend(depth - 1, nanos);
    } else {
      spin(nanos);
    }
  }

  private static void spin(long nanos) {
    long last = System.nanoTime();
    for (long end = last + nanos; last < end;) {
      long now = System.nanoTime();
      if (now - last > SHORTEST_GAP_NANOS && gapCount < gaps.length)
        gaps[gapCount++] = now - last;
      last = now;
    }
  }
}
