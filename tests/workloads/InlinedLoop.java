/**
 * Nearly all time goes on a counted loop that, once compiled, has no safepoint. A profiler that
 * knows only safepoints charges it to the caller or the bystander. Usage: InlinedLoop CPU_SECONDS
 */
public class InlinedLoop {
  static long hotLoop(long x, int rounds) {
    for (int i = 0; i < rounds; i++) x = x * 6364136223846793005L + (x >>> 7) + 1;
    return x;
  }

  static void bystander(long x) {
    Workload.sink = x;
  }

  static void caller(int rounds) {
    bystander(hotLoop(Workload.sink, rounds));
  }

  static void measured(double until) {
    while (Workload.threadCpuSeconds() < until) caller(200000);
  }

  public static void main(String[] args) {
    for (int i = 0; i < 30000; i++) caller(200);
    measured(Workload.threadCpuSeconds() + Double.parseDouble(args[0]));
    Workload.report(true, "result=" + Workload.sink);
  }
}
