import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;

/** Sorts with libc's qsort and a comparator in Java. For JDK 21, as a preview, and later. */
public class Upcall {
  static volatile long sink;

  static int compare(MemorySegment left, MemorySegment right) {
    for (int i = 0; i < 20; i++) sink += i;
    return Long.compare(left.address(), right.address());
  }

  static void sort(MethodHandle qsort, MemorySegment items, MemorySegment comparator) throws Throwable {
    qsort.invokeExact(items, items.byteSize(), 1L, comparator);
  }

  public static void main(String[] args) throws Throwable {
    Linker linker = Linker.nativeLinker();
    ValueLayout pointer = ValueLayout.ADDRESS;
    MethodHandle qsort =
        linker.downcallHandle(
            linker.defaultLookup().find("qsort").orElseThrow(),
            FunctionDescriptor.ofVoid(pointer, ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG, pointer));
    FunctionDescriptor shape = FunctionDescriptor.of(ValueLayout.JAVA_INT, pointer, pointer);
    MethodHandle compare = MethodHandles.lookup().findStatic(Upcall.class, "compare", shape.toMethodType());
    MemorySegment comparator = linker.upcallStub(compare, shape, Arena.global());
    MemorySegment items = Arena.global().allocate(1000);
    for (int i = 0; i < 600; i++) sort(qsort, items, comparator);
    System.out.println("ok sorts=600");
  }
}
