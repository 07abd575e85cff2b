import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntConsumer;

/**
 * Calls methods a known number of times. Usage: TracedCalls [STEP...]. With no steps it prints
 * "ready", takes one from each line of its input, and answers each with "finished N", from 1 up.
 *
 * <p>The step `delays` calls work() 100 times on each of four threads, for 0.1 to 10 ms; every fifth
 * call throws. It writes calls.txt, with a line for each: the thread, and the nanoseconds as seen
 * from inside and from outside. It reports percentiles of both, by nearest rank.
 */
public class TracedCalls {
  private static final int THREADS = 4;
  private static final int CALLS = 100;
  private static final StringBuilder REPORT = new StringBuilder();
  private static final Semaphore HELD = new Semaphore(0);
  private static final Semaphore RELEASED = new Semaphore(0);
  private static Thread holder;
  private static volatile long sink;

  static long work(long nanos, long[] inside, int call) {
    long start = System.nanoTime();
    while ((inside[call] = System.nanoTime() - start) < nanos) {
      LockSupport.parkNanos(nanos - inside[call]);
    }
    if (call % 5 == 4) throw new IllegalStateException();
    return nanos;
  }

  private static void onThreads(IntConsumer body) throws InterruptedException {
    Thread[] threads = new Thread[THREADS];
    for (int i = 0; i < THREADS; i++) {
      int index = i;
      threads[i] = new Thread(() -> body.accept(index), "caller-" + i);
      threads[i].start();
    }
    for (Thread thread : threads) thread.join();
  }

  private static void callWork(int first, long[] inside, long[] outside) {
    for (int call = first; call < first + CALLS; call++) {
      long nanos = (call * 37 % CALLS + 1) * 100_000L;
      long start = System.nanoTime();
      boolean good;
      try {
        good = work(nanos, inside, call) == nanos && call % 5 != 4;
      } catch (IllegalStateException e) {
        good = e.getStackTrace()[0].getMethodName().equals("work");
      }
      outside[call] = System.nanoTime() - start;
      if (!good) Workload.report(false, "call=" + call);
    }
  }

  private static void reportPercentiles(String side, long[] nanos) {
    Arrays.sort(nanos);
    REPORT.append(" p50_" + side + "_ns=" + nanos[nanos.length / 2 - 1]);
    REPORT.append(" p99_" + side + "_ns=" + nanos[nanos.length * 99 / 100 - 1]);
    REPORT.append(" max_" + side + "_ns=" + nanos[nanos.length - 1]);
  }

  private static void delays() throws Exception {
    long[] inside = new long[THREADS * CALLS];
    long[] outside = new long[THREADS * CALLS];
    onThreads(thread -> callWork(thread * CALLS, inside, outside));
    try (PrintWriter out = new PrintWriter("calls.txt")) {
      for (int call = 0; call < inside.length; call++) {
        out.println("caller-" + call / CALLS + " " + inside[call] + " " + outside[call]);
      }
    }
    REPORT.append(" calls=" + inside.length);
    reportPercentiles("inside", inside);
    reportPercentiles("outside", outside);
  }

  static int hot(int x) {
    return x * 31 + 7;
  }

  /** Calls hot() 250,000 times on each thread. */
  private static void storm() throws InterruptedException {
    onThreads(thread -> sink = callHot(250_000));
  }

  private static int callHot(int calls) {
    int x = 0;
    for (int i = 0; i < calls; i++) x = hot(x);
    return x;
  }

  /** The least mean time for a call of hot(), of many short rounds. */
  private static void cost() throws InterruptedException {
    long least = Long.MAX_VALUE;
    for (int round = 0; round < 400; round++) {
      long start = System.nanoTime();
      sink = callHot(2000);
      least = Math.min(least, System.nanoTime() - start);
      Thread.sleep(5);
    }
    REPORT.append(" call_ns=" + least / 2000.0);
  }

  static void hold() {
    HELD.release();
    RELEASED.acquireUninterruptibly();
  }

  public static class Guest implements Comparable<Guest> {
    public static void visit() {}

    @Override
    public int compareTo(Guest other) {
      return 0;
    }
  }

  static class Version {
    static String name() {
      return "first";
    }
  }

  private static byte[] edited(String type, String from, String to) throws Exception {
    byte[] bytes = Files.readAllBytes(Paths.get(Island.class.getResource(type + ".class").toURI()));
    return new String(bytes, "ISO-8859-1").replace(from, to).getBytes("ISO-8859-1");
  }

  /** Asks its parent for nothing, and the JVM only for names that match. */
  private static final class Island extends ClassLoader {
    private final String shared;

    Island(String shared) {
      super(null);
      this.shared = shared;
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
      if (!name.matches(shared)) throw new ClassNotFoundException(name);
      return Class.forName(name, false, null);
    }

    /** Calls a copy of Guest, with another name of that length. */
    void visit(String name, int times) throws Exception {
      byte[] bytes = edited("TracedCalls$Guest", "Guest", name);
      Class<?> guest = defineClass(null, bytes, 0, bytes.length);
      for (int i = 0; i < times; i++) guest.getMethod("visit").invoke(null);
    }
  }

  static class Child extends Exception {
    Child(int before, int after) {
      super(before > 1 ? "many" : new String("" + 1 / before));
      sink = 1 / after;
    }
  }

  static synchronized int guarded(int divisor) {
    try {
      synchronized (REPORT) {
        return 1 / divisor;
      }
    } catch (ArithmeticException e) {
      return -1;
    }
  }

  static int descend() {
    return descend() + 1;
  }

  static void nap() {
    for (int i = 0; i < 2; i++) LockSupport.parkNanos(1_000_000);
  }

  @SuppressWarnings("unchecked")
  private static void corners() throws Exception {
    new Island("java\\..*").visit("Guest", 3);
    new Island("java\\.lang\\.(Object|Comparable)").visit("Guest", 10);
    for (int i = 0; i < 5; i++) ((Comparable<Object>) (Object) new Guest()).compareTo(null);
    for (int i = 0; i < 9; i++) {
      try {
        new Child(i % 3, i / 3);
      } catch (ArithmeticException e) {
        sink++;
      }
    }
    if (guarded(0) != -1 || guarded(1) != 1) Workload.report(false, "guarded=0");
    for (int i = 0; i < 7; i++) new BitSet().flip(i);
    for (int i = 0; i < 11; i++) new java.sql.Date(i).setTime(i);
    try {
      descend();
    } catch (StackOverflowError e) {
      sink++;
    }
  }

  private static void virtual() throws Exception {
    ExecutorService executor =
        (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    List<Future<?>> naps = new ArrayList<>();
    for (int i = 0; i < 50; i++) naps.add(executor.submit(() -> nap()));
    for (Future<?> nap : naps) nap.get();
  }

  private static void take(String step) throws Exception {
    if (step.equals("delays")) {
      delays();
    } else if (step.equals("storm")) {
      storm();
    } else if (step.equals("cost")) {
      cost();
    } else if (step.equals("corners")) {
      corners();
    } else if (step.equals("crowd")) {
      Island island = new Island("java\\..*");
      for (int i = 0; i < 2100; i++) island.visit("G" + (1000 + i), 1);
    } else if (step.equals("virtual")) {
      virtual();
    } else if (step.equals("hold")) {
      holder = new Thread(() -> hold());
      holder.start();
      HELD.acquire();
    } else if (step.equals("release")) {
      RELEASED.release();
      holder.join();
    } else if (step.equals("stop")) {
      libprof.Prof.isAvailable();
      for (int i = 0; i < 10; i++) Version.name();
      libprof.Prof.execute("stop");
    } else if (step.equals("version")) {
      REPORT.append(" " + Version.name());
    } else if (step.equals("redefine")) {
      byte[] bytes = edited("TracedCalls$Version", "first", "later");
      REPORT.append(" error=" + ClassAgent.redefine(Version.class, bytes));
    } else if (step.equals("retransform")) {
      REPORT.append(" error=" + ClassAgent.retransform(TracedCalls.class));
    } else if (step.startsWith("measure ")) {
      byte[] code = ClassAgent.bytecodeOf(TracedCalls.class.getDeclaredMethod("hot", int.class));
      String name = step.substring(8);
      REPORT.append(" " + name + "_code=" + Arrays.hashCode(code));
      REPORT.append(" " + name + "_" + ClassAgent.counts());
    } else {
      Workload.report(false, "unknown step " + step);
    }
  }

  public static void main(String[] args) throws Exception {
    for (String step : args) take(step);
    if (args.length == 0) {
      System.out.println("ready");
      BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
      int done = 0;
      for (String step; (step = input.readLine()) != null; ) {
        take(step);
        System.out.println("finished " + ++done);
      }
    }
    System.out.println("ok " + REPORT);
  }
}
