import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * A call graph that is known in full: in each copy of Tower, step1 calls step2 and so on, each in
 * another way, and never into another copy. Copies take turns, so the stack is full of stale return
 * addresses. New ones keep coming, so code is always being interpreted, compiled and thrown away.
 * Usage: CallGraph CPU_SECONDS JNI_LIBRARY (from a folder of class files)
 */
public class CallGraph {
  public interface Entry {
    long step1(int round) throws Throwable;
  }

  public abstract static class Base implements Entry {
    public abstract long step2(int round) throws Throwable;

    public abstract long step5(int round);
  }

  public static class Tower0000 extends Base {
    private static final MethodHandle STEP3;
    private static final Method STEP4;
    private static final RuntimeException FAILURE = new RuntimeException();
    private final Object[] kept = new Object[64];

    static {
      try {
        MethodType type = MethodType.methodType(long.class, int.class);
        STEP3 = MethodHandles.lookup().findVirtual(Tower0000.class, "step3", type);
        STEP4 = Tower0000.class.getMethod("step4", int.class);
      } catch (ReflectiveOperationException e) {
        throw new IllegalStateException(e);
      }
    }

    @Override
    public long step1(int round) throws Throwable {
      return dispatch(this, round) + 1;
    }

    @Override
    public long step2(int round) throws Throwable {
      return (long) STEP3.invokeExact(this, round) + 1;
    }

    public long step3(int round) throws ReflectiveOperationException {
      kept[round & 63] = new Object[] {kept[(round + 1) & 63] == null ? null : this};
      return (round % 5 == 0 ? (Long) STEP4.invoke(this, round) : step4(round)) + 1;
    }

    public synchronized long step4(int round) {
      return (round % 11 == 0 ? callBack(this, round) : step5(round)) + 1;
    }

    @Override
    public long step5(int round) {
      try {
        return step6(round) + 1;
      } catch (RuntimeException e) {
        return 2;
      }
    }

    public long step6(int round) {
      if (round % 301 == 0) throw FAILURE;
      // Long enough to be replaced on the stack, or to be sampled for sure when called from C++.
      int turns = round % 20011 == 0 ? 100000 : round % 11 == 0 ? 100 : 2;
      long x = round;
      for (int i = 0; i < turns; i++) x = x * 6364136223846793005L + 1;
      return x == 0 ? 0 : 1;
    }
  }

  static class Loader extends ClassLoader {
    Base create(String template, int id) throws ReflectiveOperationException {
      String renamed = template.replace("Tower0000", String.format("Tower%04d", id));
      byte[] code = renamed.getBytes(StandardCharsets.ISO_8859_1);
      return (Base) defineClass(null, code, 0, code.length).getConstructor().newInstance();
    }
  }

  /** Calls step5 from C++. */
  public static native long callBack(Base tower, int round);

  public static long dispatch(Base tower, int round) throws Throwable {
    return tower.step2(round);
  }

  static boolean climb(Entry[] towers, int first) throws Throwable {
    boolean good = true;
    for (int round = first; round < first + 1000; round++) {
      good &= towers[round & 3].step1(round) == 6;
    }
    return good;
  }

  public static void main(String[] args) throws Throwable {
    System.load(args[1]);
    byte[] code = Files.readAllBytes(Paths.get(CallGraph.class.getResource("CallGraph$Tower0000.class").toURI()));
    String template = new String(code, StandardCharsets.ISO_8859_1);
    Entry[] towers = new Entry[4];
    double start = Workload.threadCpuSeconds();
    int made = 0;
    boolean good = true;
    for (int round = 0; ; round += 1000) {
      double seconds = Workload.threadCpuSeconds() - start;
      if (seconds > Double.parseDouble(args[0])) break;
      while (made < 4 + seconds * 10) towers[made++ & 3] = new Loader().create(template, made);
      good &= climb(towers, round);
    }
    Workload.report(good, "towers=" + made);
  }
}
