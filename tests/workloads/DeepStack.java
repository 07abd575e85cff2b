/** Burns CPU under DEPTH frames of descend. Usage: DeepStack CPU_SECONDS DEPTH */
public class DeepStack {
  static void descend(int depth, double until) {
    if (depth > 1) {
      descend(depth - 1, until);
    } else {
      Workload.burnUntil(until);
    }
  }

  public static void main(String[] args) {
    int depth = Integer.parseInt(args[1]);
    descend(depth, Workload.threadCpuSeconds() + Double.parseDouble(args[0]));
    Workload.report(true, "depth=" + depth);
  }
}
