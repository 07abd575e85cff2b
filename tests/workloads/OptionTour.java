import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Optional;
import java.util.zip.Deflater;
import libprof.Prof;

/**
 * Each line of input has steps with spaces between them, and is answered by "finished NUMBER". The
 * step "work" does a little of everything that can be profiled, and a number sleeps for that many
 * milliseconds. Any other is an option string, whose reply or error is printed. Usage: OptionTour
 */
public class OptionTour {
  static final Object LOCK = new Object();
  static byte[] kept;
  static volatile byte[] garbage;

  static void compute() {
    Workload.burnUntil(Workload.threadCpuSeconds() + 0.05);
  }

  static void keep() {
    kept = new byte[8 << 20];
  }

  static void litter() {
    for (int i = 0; i < 32; i++) garbage = new byte[256 << 10];
    garbage = null;
  }

  static void compress() {
    new Deflater().end();
  }

  static void contend() {
    synchronized (LOCK) {
      Workload.sink++;
    }
  }

  static void work() throws InterruptedException {
    Optional.of(1).ifPresent(one -> compute());
    keep();
    litter();
    for (int i = 0; i < 10; i++) compress();
    Thread waiter = new Thread(OptionTour::contend, "waiter");
    synchronized (LOCK) {
      waiter.start();
      while (waiter.getState() != Thread.State.BLOCKED) Thread.sleep(1);
      Thread.sleep(20);
    }
    waiter.join();
    System.gc();
  }

  static void take(String step) throws InterruptedException {
    if (step.equals("work")) {
      work();
    } else if (Character.isDigit(step.charAt(0))) {
      Thread.sleep(Integer.parseInt(step));
    } else {
      try {
        System.out.println(Prof.execute(step));
      } catch (RuntimeException refusal) {
        System.out.println("refused: " + refusal.getMessage());
      }
    }
  }

  public static void main(String[] args) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
    work();
    int number = 0;
    for (String line; (line = input.readLine()) != null; ) {
      for (String step : line.split(" ")) take(step);
      System.out.println("finished " + ++number + ".");
    }
    Workload.report(true, "lines=" + number);
  }
}
