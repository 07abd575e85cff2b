import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;

/**
 * Steady load on a thread named "worker". Usage: SteadyLoad CPU_SECONDS [syscalls]
 *
 * <p>With "syscalls", the first half of the time goes on reading /dev/urandom.
 */
public class SteadyLoad extends Thread {
  private final double seconds;
  private final boolean syscalls;

  SteadyLoad(double seconds, boolean syscalls) {
    super("worker");
    this.seconds = seconds;
    this.syscalls = syscalls;
  }

  static void inKernel(double until) {
    byte[] buffer = new byte[8192];
    try (InputStream random = new FileInputStream("/dev/urandom")) {
      while (Workload.threadCpuSeconds() < until) {
        long end = Workload.earliestEnd(until);
        while (System.nanoTime() < end) Workload.sink = random.read(buffer);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public void run() {
    if (syscalls) inKernel(seconds / 2);
    Workload.burnUntil(seconds);
    long workerMillis = Math.round(Workload.threadCpuSeconds() * 1e3);
    Workload.report(true, "worker_cpu_ms=" + workerMillis + " cpu_ms=" + Workload.hostCpuMillis());
  }

  public static void main(String[] args) throws InterruptedException {
    Workload.threadCpuSeconds(); // Loads many classes, which would count against the worker.
    boolean syscalls = args.length > 1 && args[1].equals("syscalls");
    Thread worker = new SteadyLoad(Double.parseDouble(args[0]), syscalls);
    worker.start();
    worker.join();
  }
}
