import java.lang.management.ManagementFactory;
import java.util.Random;

/**
 * Allocates about as many bytes at each of four sites, in random order, and prints the JVM's own
 * count for each. Usage: AllocationMix MEGABYTES_EACH
 */
public class AllocationMix {
  private static final int ROUND = 1 << 20;
  static Object kept;

  static final class Node {
    long a, b, c, d, e, f, g, h, i, j, k, l, m, n;
  }

  static void small() {
    for (int i = 0; i < ROUND / 128; i++) kept = new Node();
  }

  static void medium() {
    for (int i = 0; i < ROUND / 16384; i++) kept = new long[2046];
  }

  static void large() {
    for (int i = 0; i < ROUND / 262144; i++) kept = new String[65532];
  }

  static void huge() {
    kept = new byte[ROUND - 16];
  }

  @SuppressWarnings("deprecation")
  public static void main(String[] args) {
    com.sun.management.ThreadMXBean threads =
        (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    long self = Thread.currentThread().getId();
    long[] bytes = new long[4];
    Random random = new Random();
    for (int round = 4 * Integer.parseInt(args[0]); round > 0; round--) {
      int site = random.nextInt(4);
      long before = threads.getThreadAllocatedBytes(self);
      if (site == 0) small();
      if (site == 1) medium();
      if (site == 2) large();
      if (site == 3) huge();
      bytes[site] += threads.getThreadAllocatedBytes(self) - before;
    }
    Workload.report(
        true,
        "small=" + bytes[0] + " medium=" + bytes[1] + " large=" + bytes[2] + " huge=" + bytes[3]);
  }
}
