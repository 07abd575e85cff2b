import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Something of every event, for other profilers to record: CPU time, small and large allocations,
 * leaks, waits for a monitor and for a lock, and a pool that idles. Usage: RecordedMix ROUNDS
 */
public class RecordedMix {
  private static final Object MONITOR = new Object();
  private static final ReentrantLock LOCK = new ReentrantLock();
  private static final List<Object> kept = new ArrayList<>();
  static volatile Object sink;

  static void enterMonitor() {
    synchronized (MONITOR) {
      sink = null;
    }
  }

  static void takeLock() {
    LOCK.lock();
    LOCK.unlock();
  }

  static void allocate() {
    for (int i = 0; i < 2000; i++) sink = new int[50];
    sink = new long[300_000];
    kept.add(new byte[100_000]);
    kept.add(ByteBuffer.allocateDirect(50_000));
  }

  static void compute() {
    Workload.burnUntil(Workload.threadCpuSeconds() + 0.01);
  }

  public static void main(String[] args) throws InterruptedException {
    ExecutorService pool = Executors.newFixedThreadPool(2);
    for (int round = Integer.parseInt(args[0]); round > 0; round--) {
      LOCK.lock();
      synchronized (MONITOR) {
        pool.execute(RecordedMix::enterMonitor);
        pool.execute(RecordedMix::takeLock);
        compute();
        Thread.sleep(20);
      }
      LOCK.unlock();
      allocate();
      Thread.sleep(20);
    }
    Workload.report(true, "kept=" + kept.size());
  }
}
