import java.io.IOException;
import java.nio.file.Paths;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordedThread;
import jdk.jfr.consumer.RecordingFile;

/** Prints the FlightTally of files, as this JDK's reader sees them. Usage: JdkFlight FILE... */
public class JdkFlight {
  public static void main(String[] files) throws IOException {
    FlightTally tally = new FlightTally();
    for (String file : files) {
      for (RecordedEvent event : RecordingFile.readAllEvents(Paths.get(file))) {
        List<String> frames = new ArrayList<>();
        if (event.getStackTrace() != null) {
          for (RecordedFrame frame : event.getStackTrace().getFrames()) {
            frames.add(frame.getMethod().getType().getName() + "." + frame.getMethod().getName());
          }
        }
        RecordedThread thread =
            event.hasField("sampledThread") ? event.getThread("sampledThread") : event.getThread();
        String type = event.getEventType().getName();
        tally.add(
            type,
            nanos(event.getStartTime()),
            nanos(event.getEndTime()),
            thread == null ? null : thread.getJavaName(),
            frames,
            type.equals("test.Numbered") ? event.getLong("number") : 0);
      }
    }
    tally.print();
  }

  private static long nanos(Instant time) {
    return time.getEpochSecond() * 1_000_000_000 + time.getNano();
  }
}
