/** Splits its CPU time 50/30/20 between three methods. Usage: CpuSplit CPU_SECONDS */
public class CpuSplit {
  private static final double CYCLE = 0.0373; // Out of step with any usual interval or kernel tick.

  static void fifty(double until) {
    Workload.burnUntil(until);
  }

  static void thirty(double until) {
    Workload.burnUntil(until);
  }

  static void twenty(double until) {
    Workload.burnUntil(until);
  }

  public static void main(String[] args) {
    int cycles = (int) (Double.parseDouble(args[0]) / CYCLE);
    double start = Workload.threadCpuSeconds();
    for (int i = 0; i < cycles; i++) {
      fifty(start + (i + 0.5) * CYCLE);
      thirty(start + (i + 0.8) * CYCLE);
      twenty(start + (i + 1.0) * CYCLE);
    }
    Workload.report(true, "cycles=" + cycles);
  }
}
