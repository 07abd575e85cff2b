import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** Holds the events that some reader has found in recordings of Numbered against each other. */
public class FlightTally {
  // JDK 8 and 11 state the start of a chunk to the millisecond.
  private static final long SLACK_NANOS = 2_000_000;

  private final Map<String, Long> totals = new TreeMap<>();
  private final Set<Long> numbers = new HashSet<>();
  private final TreeMap<Long, Long> endsByStart = new TreeMap<>();
  private final List<Long> inside = new ArrayList<>();
  private final List<Long> outside = new ArrayList<>();

  public FlightTally() {
    String names = "steps wrong samples placed misplaced collections secrets nameless";
    for (String name : names.split(" ")) totals.put(name, 0L);
  }

  /** The frames are "Class.method", leaf first. The number is only for a step. */
  public void add(
      String type, long start, long end, String thread, List<String> frames, long number) {
    if (type.equals("test.Numbered")) {
      count("steps");
      numbers.add(number);
      endsByStart.put(start, end);
      int step = frames.indexOf("Numbered.step");
      boolean hasStack = step >= 0 && frames.indexOf("Numbered.work") == step + 1;
      if (!hasStack || !"numbering".equals(thread)) count("wrong");
    } else if (type.equals("jdk.ExecutionSample")) {
      count("samples");
      if (frames.isEmpty()) count("nameless");
      if (frames.contains("Numbered.inside")) inside.add(start);
      if (frames.contains("Numbered.outside")) outside.add(start);
      if (frames.contains("Numbered.step") && !"numbering".equals(thread)) count("wrong");
    } else if (type.equals("jdk.GarbageCollection")) {
      count("collections");
    } else if (type.matches("jdk.(Initial(EnvironmentVariable|SystemProperty)|SystemProcess)")) {
      count("secrets");
    }
  }

  public void print() {
    for (long time : inside) judge(time, SLACK_NANOS, true);
    for (long time : outside) judge(time, -SLACK_NANOS, false);
    totals.put("distinct", (long) numbers.size());
    totals.put("first", numbers.stream().min(Long::compare).orElse(-1L));
    totals.put("last", numbers.stream().max(Long::compare).orElse(-1L));
    totals.forEach((name, total) -> System.out.println(" " + name + "=" + total));
  }

  private void judge(long time, long slack, boolean belongsInStep) {
    if (endsByStart.floorKey(time) == null || endsByStart.ceilingKey(time) == null) return;
    Map.Entry<Long, Long> step = endsByStart.floorEntry(time + slack);
    boolean isInStep = step != null && time <= step.getValue() + slack;
    count(isInStep == belongsInStep ? "placed" : "misplaced");
  }

  private void count(String name) {
    totals.merge(name, 1L, Long::sum);
  }
}
