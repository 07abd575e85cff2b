import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;

/**
 * Works only when told to. Each line of input names a method (first, second or third), which runs
 * on the main thread for the given CPU time. Ends with its input. Usage: Phases CPU_SECONDS_EACH
 */
public class Phases {
  static void first(double until) {
    Workload.burnUntil(until);
  }

  static void second(double until) {
    Workload.burnUntil(until);
  }

  static void third(double until) {
    Workload.burnUntil(until);
  }

  public static void main(String[] args) throws IOException {
    double seconds = Double.parseDouble(args[0]);
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
    Workload.burnUntil(Workload.threadCpuSeconds() + 0.02);
    System.out.println("ready");
    for (String phase; (phase = input.readLine()) != null; ) {
      double until = Workload.threadCpuSeconds() + seconds;
      if (phase.equals("first")) first(until);
      if (phase.equals("second")) second(until);
      if (phase.equals("third")) third(until);
      System.out.println("finished " + phase);
    }
    Workload.report(true, "cpu_ms=" + Workload.hostCpuMillis());
  }
}
