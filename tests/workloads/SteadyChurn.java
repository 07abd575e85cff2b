import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * ClassChurn at a gentle pace, on two threads that share a lock, until its input ends. Answers each
 * line with the bytes of metaspace and code cache in use. Usage: SteadyChurn
 */
public class SteadyChurn {
  private static final Object LOCK = new Object();
  private static final AtomicInteger CLASSES = new AtomicInteger();
  private static volatile boolean good = true;
  static volatile byte[] garbage;

  static void churn(String template) {
    long expected = new ClassChurn.Gen00000000().applyAsLong(1);
    try {
      while (true) {
        synchronized (LOCK) {
          int id = CLASSES.incrementAndGet();
          if (ClassChurn.runClass(template, id) != expected) good = false;
          garbage = new byte[64 << 10];
          if (id % 200 == 0) System.gc();
          Thread.sleep(2);
        }
        Thread.sleep(1);
      }
    } catch (ReflectiveOperationException | InterruptedException e) {
      good = false;
    }
  }

  static long used(String poolPattern) {
    long bytes = 0;
    for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
      if (pool.getName().matches(poolPattern)) bytes += pool.getUsage().getUsed();
    }
    return bytes;
  }

  public static void main(String[] args) throws Exception {
    String template = ClassChurn.readTemplate();
    for (int i = 0; i < 2; i++) new Thread(() -> churn(template)).start();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
    for (String line; (line = input.readLine()) != null; ) {
      synchronized (LOCK) {
        System.gc();
        System.out.println(
            " metaspace" + line + "=" + used("Metaspace") + " code" + line + "=" + used("Code.*")
                + " end" + line);
      }
    }
    long unloaded = ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount();
    Workload.report(good, "classes=" + CLASSES + " unloaded=" + unloaded);
  }
}
