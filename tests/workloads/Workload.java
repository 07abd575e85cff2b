import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;

/**
 * What the Java workloads share. They run for an amount of CPU time where they can, so that a
 * loaded machine does not change their profile.
 */
final class Workload {
  private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
  static volatile long sink;

  private Workload() {}

  static double threadCpuSeconds() {
    return THREADS.getCurrentThreadCpuTime() / 1e9;
  }

  static void burn(int rounds) {
    long x = sink;
    for (int i = 0; i < rounds; i++) x = x * 6364136223846793005L + (x >>> 7) + 1;
    sink = x;
  }

  /** Returns once the calling thread has used this much CPU time in all. */
  static void burnUntil(double cpuSeconds) {
    while (threadCpuSeconds() < cpuSeconds) {
      long end = earliestEnd(cpuSeconds);
      while (System.nanoTime() < end) burn(50000);
    }
  }

  /**
   * The first nanoTime at which the calling thread could have used this much CPU time in all. It
   * spares most readings of the CPU clock: each lets a busy machine switch threads between ticks,
   * which hides the thread from CPU timers.
   */
  static long earliestEnd(double cpuSeconds) {
    return (long) ((cpuSeconds - threadCpuSeconds()) * 1e9) + System.nanoTime();
  }

  /** The kernel's count of CPU time for the live threads whose names match a pattern. */
  static long cpuMillisOf(String namePattern) {
    long nanos = 0;
    for (File task : new File("/proc/self/task").listFiles()) {
      try {
        if (read(task, "comm").matches(namePattern)) {
          nanos += Long.parseLong(read(task, "schedstat").split(" ")[0]);
        }
      } catch (IOException e) {
        if (task.exists()) throw new IllegalStateException(e);
      }
    }
    return nanos / 1000000;
  }

  /** The CPU time of all live threads but the profiler's own. */
  static long hostCpuMillis() {
    String notProfiler = "(?!prof-).*";
    cpuMillisOf(notProfiler); // The first call loads classes, and would miss part of that work.
    return cpuMillisOf(notProfiler);
  }

  /** Prints the workload's last line of output, and exits. */
  static void report(boolean good, String values) {
    System.out.println((good ? "ok " : "FAIL ") + values);
    System.exit(good ? 0 : 1);
  }

  private static String read(File folder, String name) throws IOException {
    byte[] bytes = Files.readAllBytes(new File(folder, name).toPath());
    return new String(bytes, StandardCharsets.ISO_8859_1).trim();
  }
}
