import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import libprof.Prof;
import libprof.Scope;

/**
 * Work on virtual threads, for JDK 21 and later. Usage: VirtualWork MODE [ARGUMENT...], where the
 * modes are: sleep THREADS SECONDS; locks; deep SECONDS; pin JNI_LIBRARY; stuck; harass SECONDS.
 */
public class VirtualWork {
  interface Task {
    void run() throws Exception;
  }

  private static final Semaphore PERMITS = new Semaphore(2);
  private static final Lock LOCK = new ReentrantLock();
  private static final Object MONITOR = new Object();
  private static final AtomicLong[] WAITED = {new AtomicLong(), new AtomicLong(), new AtomicLong()};
  private static ExecutorService executor;

  static void start(int threads, String what, Task task) {
    for (int i = 0; i < threads; i++) {
      executor.submit(() -> {
        try (Scope label = Prof.label("what", what)) {
          task.run();
        }
        return null;
      });
    }
  }

  static void nap(long millis) throws InterruptedException {
    long start = System.nanoTime();
    Thread.sleep(millis);
    WAITED[0].addAndGet(System.nanoTime() - start);
  }

  static void takePermit() throws InterruptedException {
    long start = System.nanoTime();
    PERMITS.acquire();
    WAITED[0].addAndGet(System.nanoTime() - start);
    Thread.sleep(10);
    PERMITS.release();
  }

  static void takeLock() throws InterruptedException {
    long start = System.nanoTime();
    LOCK.lock();
    WAITED[1].addAndGet(System.nanoTime() - start);
    Thread.sleep(5);
    LOCK.unlock();
  }

  static void enterMonitor() throws InterruptedException {
    long start = System.nanoTime();
    synchronized (MONITOR) {
      WAITED[2].addAndGet(System.nanoTime() - start);
      Thread.sleep(5);
    }
  }

  // After each yield, only the top frames are back on the stack.
  static void descend(int depth, long endNanos) {
    if (depth > 1) {
      descend(depth - 1, endNanos);
      return;
    }
    while (System.nanoTime() < endNanos) {
      Thread.yield();
      Workload.burn(20000);
    }
  }

  static void sleepUnderNativeFrame() {
    CallGraph.callBack(new CallGraph.Base() {
      public long step1(int round) {
        return 0;
      }

      public long step2(int round) {
        return 0;
      }

      public long step5(int millis) {
        java.util.concurrent.locks.LockSupport.parkNanos(millis * 1000000L);
        return 0;
      }
    }, 200);
  }

  static class Initialiser {
    static {
      synchronized (MONITOR) {
        Workload.sink++;
      }
    }
  }

  // Contends for the monitor that the JDK takes while it unmounts a thread.
  static void harass(long endNanos) {
    AtomicReference<Thread> victim = new AtomicReference<>(new Thread());
    start(4, "victim", () -> {
      while (System.nanoTime() < endNanos) {
        victim.set(Thread.currentThread());
        LOCK.lock();
        Thread.yield();
        LOCK.unlock();
      }
    });
    for (int i = 0; i < 3; i++) {
      new Thread(() -> {
        while (System.nanoTime() < endNanos) victim.get().interrupt();
      }).start();
    }
  }

  static void holdAndWait() throws Exception {
    LOCK.lock();
    synchronized (MONITOR) {
      start(30, "stuck", VirtualWork::takeLock);
      Thread blocked = new Thread(() -> {
        synchronized (MONITOR) {
          Workload.sink++;
        }
      }, "blocked");
      blocked.start();
      while (blocked.getState() != Thread.State.BLOCKED || ((ReentrantLock) LOCK).getQueueLength() < 30) Thread.sleep(5);
      System.out.println("ready");
      while (System.in.read() >= 0) continue;
    }
    LOCK.unlock();
  }

  public static void main(String[] args) throws Exception {
    Workload.threadCpuSeconds(); // Loads its classes first.
    executor = (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    if (args[0].equals("sleep")) {
      long millis = (long) (Double.parseDouble(args[2]) * 1000);
      start(Integer.parseInt(args[1]), "nap", () -> nap(millis));
    } else if (args[0].equals("locks")) {
      start(60, "permit", VirtualWork::takePermit);
      start(60, "lock", VirtualWork::takeLock);
      start(60, "monitor", VirtualWork::enterMonitor);
    } else if (args[0].equals("deep")) {
      long end = System.nanoTime() + (long) (Double.parseDouble(args[1]) * 1e9);
      start(2, "ten", () -> descend(10, end));
      start(2, "forty", () -> descend(40, end));
    } else if (args[0].equals("pin")) {
      System.load(args[1]);
      start(1, "pin", VirtualWork::sleepUnderNativeFrame);
      synchronized (MONITOR) {
        start(1, "initialiser", Initialiser::new);
        Thread.sleep(600);
      }
    } else if (args[0].equals("harass")) {
      harass(System.nanoTime() + (long) (Double.parseDouble(args[1]) * 1e9));
    } else {
      holdAndWait();
    }
    executor.shutdown();
    Workload.report(executor.awaitTermination(100, TimeUnit.SECONDS),
        "first_ns=" + WAITED[0] + " second_ns=" + WAITED[1] + " third_ns=" + WAITED[2]);
  }
}
