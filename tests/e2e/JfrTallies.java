import java.io.File;
import java.util.Map;
import java.util.TreeMap;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;

/**
 * Reads each file of a folder with the JDK's own reader, and prints by event the samples that it
 * found, and those that the files' tallies say were taken and dropped. Usage: JfrTallies FOLDER
 */
public class JfrTallies {
  private static final Map<String, String> EVENTS =
      Map.of(
          "jdk.ExecutionSample", "cpu",
          "profiler.WallClockSample", "wall",
          "jdk.ObjectAllocationInNewTLAB", "alloc",
          "jdk.JavaMonitorEnter", "lock",
          "jdk.ThreadPark", "lock");

  public static void main(String[] args) throws Exception {
    Map<String, Long> sums = new TreeMap<>();
    for (File file : new File(args[0]).listFiles()) {
      for (RecordedEvent event : RecordingFile.readAllEvents(file.toPath())) {
        String type = event.getEventType().getName();
        if (type.equals("libprof.Tally")) {
          for (String field : new String[] {"taken", "dropped"}) {
            sums.merge(field + "_" + event.getString("event"), event.getLong(field), Long::sum);
          }
        } else if (EVENTS.containsKey(type)) {
          long samples = event.hasField("samples") ? event.getLong("samples") : 1;
          sums.merge("found_" + EVENTS.get(type), samples, Long::sum);
        }
      }
    }
    sums.forEach((name, sum) -> System.out.println(" " + name + "=" + sum));
  }
}
