import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.concurrent.locks.LockSupport;

/** One thread for each way to wait, and one that computes. Usage: Waits SECONDS */
public final class Waits {
  private static final Object HELD = new Object();
  private static volatile boolean done;

  private Waits() {}

  private interface Task {
    void run() throws IOException, InterruptedException;
  }

  static void sleep() throws InterruptedException {
    while (!done) Thread.sleep(300);
  }

  static void park(long nanos) {
    LockSupport.parkNanos(nanos);
  }

  static void parkWhenCompiled() {
    for (int i = 0; i < 50000; i++) park(0);
    while (!done) park(300000000);
  }

  static void enter() {
    synchronized (HELD) {
      Workload.sink++;
    }
  }

  static void accept() throws IOException {
    try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      socket.accept().close();
    }
  }

  static void compute() {
    while (!done) Workload.burn(50000);
  }

  private static void start(String name, Task task) {
    Runnable body =
        () -> {
          try {
            task.run();
          } catch (IOException | InterruptedException e) {
            Workload.report(false, e.toString());
          }
        };
    // Only past the 15 characters that the system keeps do the names differ.
    new Thread(body, "a thread that will " + name).start();
  }

  public static void main(String[] args) throws InterruptedException {
    Workload.burn(1);
    synchronized (HELD) {
      start("sleep", Waits::sleep);
      start("park", Waits::parkWhenCompiled);
      start("enter", Waits::enter);
      start("accept", Waits::accept);
      long start = System.nanoTime();
      start("compute", Waits::compute);
      Thread.sleep((long) (Double.parseDouble(args[0]) * 1000));
      done = true;
      Workload.report(true, "ms=" + (System.nanoTime() - start) / 1000000);
    }
  }
}
