import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongUnaryOperator;

/**
 * Takes the steps that it is given, and prints what each came to and a checksum. The output depends
 * on nothing but the seed and the steps. The last step is a way to end. Usage: ChaosHost SEED
 * PAUSE_MS STEP... (from a folder of class files)
 */
public class ChaosHost {
  private static final ReentrantLock LOCK = new ReentrantLock();
  private static int classes;

  static long mix(long x) {
    x = (x ^ x >>> 30) * 0xbf58476d1ce4e5b9L + 1;
    return (x ^ x >>> 27) & Long.MAX_VALUE;
  }

  static long compute(long seed) {
    for (long rounds = 200000 + seed % 2000000; rounds > 0; rounds--) seed = mix(seed);
    return seed;
  }

  static long allocate(long seed) {
    long[][] blocks = new long[32][1];
    for (int i = 0; i < 2000; i++) {
      int at = (int) (seed % blocks.length);
      seed = mix(seed + blocks[at][0] + blocks[at].length);
      blocks[at] = new long[1 + (int) (seed % (4 << seed % 13))];
      blocks[at][0] = seed;
    }
    return seed;
  }

  static long onThreads(int count, LongUnaryOperator work, long seed) throws InterruptedException {
    long[] results = new long[count];
    Thread[] threads = new Thread[count];
    for (int i = 0; i < count; i++) {
      int index = i;
      threads[i] = new Thread(() -> results[index] = work.applyAsLong(mix(seed + index)));
      threads[i].start();
    }
    long sum = seed;
    for (int i = 0; i < count; i++) {
      threads[i].join();
      sum = mix(sum + results[i]);
    }
    return sum;
  }

  static synchronized long holdMonitor(long seed) {
    return compute(seed);
  }

  static long holdLock(long seed) {
    LOCK.lock();
    try {
      return compute(seed);
    } finally {
      LOCK.unlock();
    }
  }

  static long descend(long seed, long depth) {
    if (depth == 0) throw new IllegalStateException(Long.toString(mix(seed)));
    return descend(seed + 1, depth - 1) + 1;
  }

  static long exceptions(long seed) {
    for (int i = 0; i < 300; i++) {
      try {
        descend(seed, seed % 60);
      } catch (IllegalStateException e) {
        seed = Long.parseLong(e.getMessage());
      }
    }
    return seed;
  }

  // The JVM finds both of these through SIGSEGV, as the profiler does its own faults.
  static long faults(long seed) {
    try {
      descend(seed, -1);
    } catch (StackOverflowError e) {
      seed = mix(seed);
    }
    String[] some = {"a", "bc", "def", null};
    for (int i = 0; i < 20000; i++) {
      try {
        seed = mix(seed + some[i % 1000 == 0 ? 3 : i % 3].length());
      } catch (NullPointerException e) {
        seed = mix(seed);
      }
    }
    return seed;
  }

  static long churnClasses(long seed) throws Exception {
    byte[] code =
        Files.readAllBytes(
            Paths.get(ChaosHost.class.getResource("ClassChurn$Gen00000000.class").toURI()));
    String template = new String(code, StandardCharsets.ISO_8859_1);
    for (int i = 0; i < 15; i++) {
      LongUnaryOperator leaf = new ClassChurn.Loader().create(template, ++classes);
      seed = mix(seed + ClassChurn.left(leaf, seed, 30));
    }
    System.gc();
    return seed;
  }

  static long spawn(long seed) throws Exception {
    Process child = new ProcessBuilder("/bin/sh", "-c", "echo " + seed + "; exit 7").start();
    for (int c; (c = child.getInputStream().read()) >= 0; ) seed = mix(seed + c);
    return seed + child.waitFor();
  }

  // Is still at work when the process ends.
  static long background(long seed, int pauseMillis) {
    Thread thread =
        new Thread(
            () -> {
              for (int i = 0; i < 100; i++) {
                Workload.sink = holdMonitor(allocate(seed));
                java.util.concurrent.locks.LockSupport.parkNanos(pauseMillis * 3000000L);
              }
            });
    thread.setDaemon(true);
    thread.start();
    return 0;
  }

  static long take(String step, long seed, int pauseMillis) throws Exception {
    switch (step) {
      case "compute":
        return compute(seed);
      case "malloc":
        return allocate(seed);
      case "threads":
        return onThreads(2 + (int) (seed % 30), ChaosHost::mix, seed);
      case "locks":
        return onThreads(3, x -> holdLock(holdMonitor(x)), seed);
      case "throw":
        return onThreads(2, ChaosHost::exceptions, seed);
      case "faults":
        return faults(seed);
      case "classes":
        return churnClasses(seed);
      case "spawn":
        return spawn(seed);
      case "background":
        return background(seed, pauseMillis);
      default:
        throw new IllegalArgumentException("unknown step " + step);
    }
  }

  public static void main(String[] args) throws Exception {
    long checksum = mix(Long.parseLong(args[0]));
    int pauseMillis = Integer.parseInt(args[1]);
    for (int i = 2; i < args.length - 1; i++) {
      long result = take(args[i], checksum, pauseMillis);
      System.out.println(args[i] + " " + Long.toHexString(result));
      checksum = mix(checksum + result);
      Thread.sleep(pauseMillis);
    }
    System.out.println("ok checksum=" + Long.toHexString(checksum));

    String end = args[args.length - 1];
    if (end.equals("_exit")) Runtime.getRuntime().halt(0);
    if (end.equals("thread_exit")) new Thread(() -> System.exit(0)).start();
  }
}
