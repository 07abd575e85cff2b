import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Threads that allocate without rest, or fight over a monitor or a ReentrantLock. Beside the
 * allocating ones, 200 others start early and allocate little.
 * Usage: Storms alloc|monitor|park THREADS SECONDS
 */
public class Storms {
  private static final int BYTES = 1024;
  private static final int HEADER_BYTES = 16;
  private static final Object MONITOR = new Object();
  private static final ReentrantLock LOCK = new ReentrantLock(true);
  private static final AtomicLong TOTAL = new AtomicLong();
  private static volatile boolean stopping;
  static volatile Object kept;

  static long allocate() {
    kept = new byte[BYTES - HEADER_BYTES];
    return BYTES;
  }

  static long enter() {
    long before = System.nanoTime();
    synchronized (MONITOR) {
      long waited = System.nanoTime() - before;
      Workload.burn(100000);
      return waited;
    }
  }

  static long park() {
    long before = System.nanoTime();
    LOCK.lock();
    long waited = System.nanoTime() - before;
    Workload.burn(30000);
    LOCK.unlock();
    return waited;
  }

  static void storm(String kind) {
    boolean allocates = kind.equals("alloc");
    boolean parks = kind.equals("park");
    long total = 0;
    while (!stopping) total += allocates ? allocate() : parks ? park() : enter();
    TOTAL.addAndGet(total);
  }

  static void trickle() {
    try {
      while (!stopping) {
        Thread.sleep(200);
        kept = new byte[BYTES - HEADER_BYTES];
      }
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  public static void main(String[] args) throws InterruptedException {
    for (int i = 0; args[0].equals("alloc") && i < 200; i++) new Thread(Storms::trickle).start();
    Thread[] threads = new Thread[Integer.parseInt(args[1])];
    for (int i = 0; i < threads.length; i++) {
      threads[i] = new Thread(() -> storm(args[0]));
      threads[i].start();
    }
    Thread.sleep((long) (Double.parseDouble(args[2]) * 1000));
    stopping = true;
    for (Thread thread : threads) thread.join();
    Workload.report(true, "total=" + TOTAL.get());
  }
}
