import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;

/**
 * Keeps 48 MiB and has the heap collected five times. Reports the heap's size, the time that the
 * calls took, and the time that the collectors say they took. Usage: HeapAndPauses
 */
public class HeapAndPauses {
  static final List<byte[]> kept = new ArrayList<>();

  public static void main(String[] args) throws InterruptedException {
    List<GarbageCollectorMXBean> collectors = ManagementFactory.getGarbageCollectorMXBeans();
    for (int i = 0; i < 48 * 64; i++) kept.add(new byte[16 << 10]);
    long start = System.nanoTime();
    for (int i = 0; i < 5; i++) System.gc();
    long callsNanos = System.nanoTime() - start;
    long collectingMillis = 0;
    for (GarbageCollectorMXBean one : collectors) collectingMillis += one.getCollectionTime();
    long committed = Runtime.getRuntime().totalMemory();
    long used = committed - Runtime.getRuntime().freeMemory();
    System.out.printf(
        "ok used=%d committed=%d calls_ns=%d collecting_ms=%d%n",
        used, committed, callsNanos, collectingMillis);
  }
}
