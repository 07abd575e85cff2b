import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.concurrent.locks.StampedLock;

/**
 * Makes threads wait for locks, and reports how long they waited as KIND_ns. Usage:
 *
 * <pre>
 * LockContention kinds    a refresher sleeps inside each kind of lock while readers need it
 * LockContention relay    one long wait, during which the lock changes hands
 * LockContention virtual  virtual threads wait for a monitor, where the JDK has them
 * LockContention idle     threads wait, but never for a lock
 * LockContention driven   each line of input is "block", "release" or "kinds"
 * </pre>
 */
public class LockContention {
  static final long HOLD_MILLIS = Long.getLong("hold.millis", 300);

  static final class Cache {}

  interface Task {
    void run() throws Exception;
  }

  /** Runs a task inside a lock. */
  interface Guard {
    void run(Task task) throws Exception;
  }

  static final class Kind {
    final String name;
    final Guard write;
    final Guard read;
    final AtomicLong waited = new AtomicLong();

    Kind(String name, Guard write, Guard read) {
      this.name = name;
      this.write = write;
      this.read = read;
    }
  }

  static Guard guard(Lock lock) {
    return task -> {
      lock.lock();
      try {
        task.run();
      } finally {
        lock.unlock();
      }
    };
  }

  static List<Kind> makeKinds() {
    Cache cache = new Cache();
    Guard monitor =
        task -> {
          synchronized (cache) {
            task.run();
          }
        };
    Guard reentrant = guard(new ReentrantLock());
    ReentrantReadWriteLock shared = new ReentrantReadWriteLock();
    StampedLock stamped = new StampedLock();
    Semaphore permits = new Semaphore(1);
    Guard semaphore =
        task -> {
          permits.acquire();
          task.run();
          permits.release();
        };
    List<Kind> kinds = new ArrayList<>();
    kinds.add(new Kind("monitor", monitor, monitor));
    kinds.add(new Kind("reentrant", reentrant, reentrant));
    kinds.add(new Kind("readwrite", guard(shared.writeLock()), guard(shared.readLock())));
    kinds.add(new Kind("stamped", guard(stamped.asWriteLock()), guard(stamped.asReadLock())));
    kinds.add(new Kind("semaphore", semaphore, semaphore));
    return kinds;
  }

  static Runnable orExit(Task task) {
    return () -> {
      try {
        task.run();
      } catch (Exception e) {
        Workload.report(false, e.toString());
      }
    };
  }

  static Thread start(String name, Task task) {
    Thread thread = new Thread(orExit(task), name);
    thread.setDaemon(true);
    thread.start();
    return thread;
  }

  static Thread startVirtual(Task task) throws Exception {
    return (Thread)
        Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, orExit(task));
  }

  static void join(List<Thread> threads) throws InterruptedException {
    for (Thread thread : threads) thread.join();
  }

  static void awaitStuck(Thread thread) throws InterruptedException {
    while (thread.getState() == Thread.State.RUNNABLE) Thread.sleep(1);
  }

  static void read(Kind kind) throws Exception {
    long[] entered = new long[1];
    Task note = () -> entered[0] = System.nanoTime();
    long start = System.nanoTime();
    kind.read.run(note);
    kind.waited.addAndGet(entered[0] - start);
  }

  static void refresh() throws InterruptedException {
    Thread.sleep(HOLD_MILLIS);
  }

  static void refreshAgain() throws InterruptedException {
    Thread.sleep(300);
  }

  static void rest() throws InterruptedException {
    Thread.sleep(400);
  }

  static void contend(Kind kind, int readers, boolean virtual) throws Exception {
    for (int round = 0; round < 3; round++) {
      List<Thread> threads = new ArrayList<>();
      kind.write.run(
          () -> {
            for (int i = 0; i < readers; i++) {
              Task task = () -> read(kind);
              threads.add(virtual ? startVirtual(task) : start("reader", task));
            }
            refresh();
          });
      join(threads);
    }
  }

  static String contendForAll(List<Kind> kinds) throws Exception {
    List<Thread> refreshers = new ArrayList<>();
    for (Kind kind : kinds) {
      read(kind); // Loads classes, which is not waiting.
      kind.waited.set(0);
      refreshers.add(start(kind.name, () -> contend(kind, 2, false)));
    }
    join(refreshers);
    StringBuilder values = new StringBuilder();
    for (Kind kind : kinds) values.append(kind.name + "_ns=" + kind.waited + " ");
    return values.toString();
  }

  /** The lock is fair, so "second" gets it before the reader, which sleeps through the change. */
  static void relay() throws Exception {
    Guard fair = guard(new ReentrantLock(true));
    Kind kind = new Kind("relay", fair, fair);
    List<Thread> threads = new ArrayList<>();
    fair.run(
        () -> {
          threads.add(start("second", () -> fair.run(LockContention::refreshAgain)));
          awaitStuck(threads.get(0));
          threads.add(start("reader", () -> read(kind)));
          refresh();
        });
    rest();
    join(threads);
  }

  static String virtual() throws Exception {
    try {
      startVirtual(() -> {}).join();
    } catch (NoSuchMethodException e) {
      return "supported=0";
    }
    Kind monitor = makeKinds().get(0);
    read(monitor);
    monitor.waited.set(0);
    contend(monitor, 8, true);
    return "supported=1 monitor_ns=" + monitor.waited;
  }

  static void idle() throws Exception {
    ExecutorService pool = Executors.newFixedThreadPool(1);
    ExecutorService stealing = Executors.newWorkStealingPool(1);
    CountDownLatch latch = new CountDownLatch(1);
    CompletableFuture<String> future = new CompletableFuture<>();
    Cache cache = new Cache();
    pool.submit(() -> {}).get();
    stealing.submit(() -> {}).get();
    List<Thread> threads = new ArrayList<>();
    threads.add(start("latch", latch::await));
    threads.add(start("future", future::get));
    threads.add(start("park", () -> LockSupport.parkNanos(300_000_000)));
    threads.add(start("timer", () -> new CountDownLatch(1).await(300, TimeUnit.MILLISECONDS)));
    synchronized (cache) {
      cache.wait(300);
    }
    rest();
    // Every wait has to end, or it could not have been recorded anyway.
    pool.submit(() -> {}).get();
    stealing.submit(() -> {}).get();
    latch.countDown();
    future.complete("");
    join(threads);
  }

  static void waitAcrossRestart(Kind kind) throws Exception {
    kind.read.run(() -> {});
  }

  static String driven() throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
    List<Kind> kinds = makeKinds();
    List<Thread> threads = new ArrayList<>();
    CountDownLatch release = null;
    String values = "";
    System.out.println("ready");
    int count = 0;
    for (String line; (line = input.readLine()) != null; System.out.println("done " + ++count)) {
      if (line.equals("kinds")) values = contendForAll(kinds);
      if (line.equals("block")) {
        CountDownLatch latch = release = new CountDownLatch(1);
        for (Kind kind : kinds) {
          Thread holder = start("holder", () -> kind.write.run(latch::await));
          awaitStuck(holder);
          Thread waiter = start("waiter", () -> waitAcrossRestart(kind));
          awaitStuck(waiter);
          threads.add(waiter);
        }
      }
      if (line.equals("release")) {
        release.countDown();
        join(threads);
      }
    }
    return values;
  }

  public static void main(String[] args) throws Exception {
    String values = "";
    if (args[0].equals("kinds")) values = contendForAll(makeKinds());
    if (args[0].equals("relay")) relay();
    if (args[0].equals("virtual")) values = virtual();
    if (args[0].equals("idle")) idle();
    if (args[0].equals("driven")) values = driven();
    Workload.report(true, values);
  }
}
