import java.io.File;
import java.util.Map;
import java.util.TreeMap;
import org.openjdk.jmc.common.item.IAccessorKey;
import org.openjdk.jmc.common.item.IItem;
import org.openjdk.jmc.common.item.IItemCollection;
import org.openjdk.jmc.common.item.IItemIterable;
import org.openjdk.jmc.common.item.IType;
import org.openjdk.jmc.common.unit.IQuantity;
import org.openjdk.jmc.common.unit.UnitLookup;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;
import org.openjdk.jmc.flightrecorder.jdk.JdkAggregators;

/**
 * Prints what Mission Control's parser finds in a JFR file, as KIND.count=, KIND.weight=, and from
 * the file's tallies KIND.written= and KIND.dropped=.
 */
public class JmcTotals {
  // Event type, kind of sample, the field with its count, and the field with its weight.
  private static final String[][] SAMPLES = {
    {"jdk.ExecutionSample", "cpu", null, null},
    {"profiler.WallClockSample", "wall", "samples", null},
    {"jdk.ObjectAllocationInNewTLAB", "alloc", null, null},
    {"profiler.LiveObject", "live", null, "allocationSize"},
    {"jdk.JavaMonitorEnter", "lock", null, "duration"},
    {"jdk.ThreadPark", "lock", null, "duration"},
    {"libprof.LockHolder", "lockholder", "samples", "duration"},
    {"profiler.Malloc", "nativemem", null, "size"},
    {"profiler.Free", "nativefree", null, null},
    {"libprof.NativeLiveBlock", "nativelive", null, "weight"},
    {"profiler.NativeLock", "nativelock", null, "duration"},
    {"libprof.NativeLockHolder", "nativelockholder", "samples", "duration"},
    {"jdk.MethodTrace", "trace", null, "duration"},
    {"profiler.Window", "window", null, "duration"},
    {"libprof.GcPause", "pause", null, "duration"},
    {"libprof.Vitals", "vitals", null, "resident"},
    {"profiler.ProcessSample", "process", null, "vmRss"},
  };

  private static final Map<String, Long> totals = new TreeMap<>();

  public static void main(String[] arguments) throws Exception {
    for (String[] sample : SAMPLES) {
      for (String total : new String[] {".count", ".weight", ".written", ".dropped"}) {
        add(sample[1] + total, 0);
      }
    }
    IItemCollection events = JfrLoaderToolkit.loadEvents(new File(arguments[0]));
    for (IItemIterable ofOneType : events) {
      for (IItem event : ofOneType) {
        count(ofOneType.getType(), event);
      }
    }
    // The figure on Mission Control's own pages.
    IQuantity allocated = events.getAggregate(JdkAggregators.ALLOCATION_TOTAL);
    add("alloc.weight", allocated == null ? 0 : number(allocated));
    totals.forEach((name, total) -> System.out.println(" " + name + "=" + total));
  }

  private static void count(IType<IItem> type, IItem event) throws Exception {
    if (type.getIdentifier().equals("libprof.Tally")) {
      Object kind = field(type, event, "event");
      long dropped = number(field(type, event, "dropped"));
      add(kind + ".written", number(field(type, event, "taken")) - dropped);
      add(kind + ".dropped", dropped);
    }
    for (String[] sample : SAMPLES) {
      if (type.getIdentifier().equals(sample[0])) {
        add(sample[1] + ".count", sample[2] == null ? 1 : number(field(type, event, sample[2])));
        add(sample[1] + ".weight", sample[3] == null ? 0 : number(field(type, event, sample[3])));
      }
    }
  }

  private static Object field(IType<IItem> type, IItem event, String name) {
    for (IAccessorKey<?> key : type.getAccessorKeys().keySet()) {
      if (key.getIdentifier().equals(name)) {
        return type.getAccessor(key).getMember(event);
      }
    }
    throw new IllegalStateException(type.getIdentifier() + " has no field " + name);
  }

  // In nanoseconds, bytes or ones.
  private static long number(Object value) throws Exception {
    IQuantity quantity = (IQuantity) value;
    boolean isSpan = quantity.getType() == UnitLookup.TIMESPAN;
    return isSpan ? quantity.longValueIn(UnitLookup.NANOSECOND) : quantity.longValue();
  }

  private static void add(String name, long amount) {
    totals.merge(name, amount, Long::sum);
  }
}
