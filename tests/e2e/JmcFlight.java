import java.io.File;
import java.util.ArrayList;
import java.util.List;
import org.openjdk.jmc.common.IMCFrame;
import org.openjdk.jmc.common.IMCMethod;
import org.openjdk.jmc.common.IMCStackTrace;
import org.openjdk.jmc.common.IMCThread;
import org.openjdk.jmc.common.item.IAccessorKey;
import org.openjdk.jmc.common.item.IItem;
import org.openjdk.jmc.common.item.IItemIterable;
import org.openjdk.jmc.common.item.IMemberAccessor;
import org.openjdk.jmc.common.item.IType;
import org.openjdk.jmc.common.unit.IQuantity;
import org.openjdk.jmc.common.unit.UnitLookup;
import org.openjdk.jmc.flightrecorder.JfrAttributes;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;

/** Prints the FlightTally of some files, as Mission Control sees them. Usage: JmcFlight FILE... */
public class JmcFlight {
  public static void main(String[] files) throws Exception {
    FlightTally tally = new FlightTally();
    for (String file : files) {
      for (IItemIterable ofOneType : JfrLoaderToolkit.loadEvents(new File(file))) {
        for (IItem event : ofOneType) {
          add(ofOneType.getType(), event, tally);
        }
      }
    }
    tally.print();
  }

  private static void add(IType<IItem> type, IItem event, FlightTally tally) throws Exception {
    List<String> frames = new ArrayList<>();
    IMCStackTrace stack = value(JfrAttributes.EVENT_STACKTRACE.getAccessor(type), event);
    for (IMCFrame frame : stack == null ? List.<IMCFrame>of() : stack.getFrames()) {
      IMCMethod method = frame.getMethod();
      frames.add(method.getType().getFullName() + "." + method.getMethodName());
    }
    long number = 0;
    for (IAccessorKey<?> key : type.getAccessorKeys().keySet()) {
      if (type.getIdentifier().equals("test.Numbered") && key.getIdentifier().equals("number")) {
        number = ((IQuantity) type.getAccessor(key).getMember(event)).longValue();
      }
    }
    IMCThread thread = value(JfrAttributes.EVENT_THREAD.getAccessor(type), event);
    tally.add(
        type.getIdentifier(),
        value(JfrAttributes.START_TIME.getAccessor(type), event).longValueIn(UnitLookup.EPOCH_NS),
        value(JfrAttributes.END_TIME.getAccessor(type), event).longValueIn(UnitLookup.EPOCH_NS),
        thread == null ? null : thread.getThreadName(),
        frames,
        number);
  }

  private static <T> T value(IMemberAccessor<T, IItem> accessor, IItem event) {
    return accessor == null ? null : accessor.getMember(event);
  }
}
