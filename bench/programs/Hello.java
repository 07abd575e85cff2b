/**
 * Usage: Hello [CPU_SECONDS]. The trivial JVM. With an argument it burns CPU first, to show that a
 * profiler is sampling.
 */
public final class Hello {
  public static void main(String[] args) {
    if (args.length > 0) {
      Workload.burnUntil(Workload.threadCpuSeconds() + Double.parseDouble(args[0]));
    }
    System.out.println("ok greetings=1"); // Not through Workload, which loads many classes.
  }
}
