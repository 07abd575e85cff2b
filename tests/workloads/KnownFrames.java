/**
 * Burns CPU under one chain of calls, and prints the line of each as the JVM itself reports it.
 * Usage: KnownFrames CPU_SECONDS
 */
public class KnownFrames {
  static StackTraceElement[] trace;

  static long leaf(long x, int rounds) {
    if (trace == null) trace = new Throwable().getStackTrace(); // The loop must be the next line.
    for (int i = 0; i < rounds; i++) x = x * 6364136223846793005L + (x >>> 7) + 1;
    return x;
  }

  static long inner(long x, int rounds) {
    x ^= rounds;
    x = leaf(x, rounds);
    return x + 1;
  }

  static void middle(int rounds) {
    long x = Workload.sink;
    x = inner(x, rounds);
    Workload.sink = x;
  }

  static void outer(double until) {
    trace = null;
    while (Workload.threadCpuSeconds() < until) {
      middle(100000);
    }
  }

  public static void main(String[] args) {
    for (int i = 0; i < 20000; i++) {
      if (i % 1000 == 0) trace = null; // A branch never yet taken would deoptimise the leaf.
      middle(20);
    }
    outer(Workload.threadCpuSeconds() + Double.parseDouble(args[0]));
    StringBuilder lines = new StringBuilder("loop=" + (trace[0].getLineNumber() + 1));
    for (StackTraceElement frame : trace) {
      lines.append(' ').append(frame.getMethodName()).append('=').append(frame.getLineNumber());
    }
    Workload.report(true, lines.toString());
  }
}
