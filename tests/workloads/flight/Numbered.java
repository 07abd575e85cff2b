import java.io.IOException;
import jdk.jfr.Event;
import jdk.jfr.FlightRecorder;
import jdk.jfr.Name;
import jdk.jfr.Recording;

/**
 * Commits numbered events of its own until its input ends. Each spans a call of inside(), and none
 * a call of outside(). On the input, "h" halts the JVM in the end rather than letting it exit, and
 * "l" takes the Flight Recorder's lock for good.
 */
public class Numbered {
  @Name("test.Numbered")
  static class Step extends Event {
    long number;
  }

  private static final long PHASE_NANOS = 10_000_000;
  private static volatile boolean isOver;
  private static long count;

  static void inside() {
    spin();
  }

  static void outside() {
    spin();
  }

  private static void spin() {
    long end = System.nanoTime() + PHASE_NANOS;
    while (System.nanoTime() < end) Workload.burn(5000);
  }

  static void step() {
    Step step = new Step();
    step.number = count++;
    step.begin();
    inside();
    step.commit();
    outside();
  }

  private static void work() {
    while (!isOver || count < 30) {
      step();
      if (count == 5) System.gc();
      if (count % 30 == 0) System.out.println("at " + count);
      sleep(20);
    }
  }

  // The JDK calls a listener of a copy's stop with that lock held.
  private static void holdRecorder() {
    Thread holder =
        new Thread(
            () -> {
              FlightRecorder.getFlightRecorder().getRecordings().get(0).copy(true);
            });
    FlightRecorder.addListener(
        new jdk.jfr.FlightRecorderListener() {
          @Override
          public void recordingStateChanged(Recording recording) {
            System.out.println("holding");
            sleep(Long.MAX_VALUE);
          }
        });
    holder.setDaemon(true);
    holder.start();
  }

  private static void sleep(long millis) {
    try {
      Thread.sleep(millis);
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  public static void main(String[] arguments) throws IOException, InterruptedException {
    Thread worker = new Thread(Numbered::work, "numbering");
    worker.start();
    boolean halts = false;
    for (int command; (command = System.in.read()) >= 0; ) {
      halts |= command == 'h';
      if (command == 'l') holdRecorder();
    }
    isOver = true;
    worker.join();
    System.out.println("ok events=" + count);
    if (halts) Runtime.getRuntime().halt(0);
  }
}
