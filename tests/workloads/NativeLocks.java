import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;

/**
 * Waits for a pthread mutex through JNI when told to. The input lines "first" and "second" each
 * make one timed wait; "block" starts one that lasts until "release". Usage: NativeLocks LIBRARY
 */
public class NativeLocks {
  private static Thread waiter;
  private static volatile boolean aboutToWait;
  private static volatile long waitedNanos;

  private static native void lock();

  private static native void unlock();

  private static void block() throws InterruptedException {
    lock();
    aboutToWait = false;
    waiter =
        new Thread(
            () -> {
              aboutToWait = true;
              long start = System.nanoTime();
              lock();
              waitedNanos = System.nanoTime() - start;
              unlock();
            });
    waiter.start();
    while (!aboutToWait) Thread.sleep(1);
    Thread.sleep(300);
  }

  private static void release() throws InterruptedException {
    unlock();
    waiter.join();
  }

  public static void main(String[] args) throws IOException, InterruptedException {
    System.load(args[0]);
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
    StringBuilder values = new StringBuilder();
    System.out.println("ready");
    for (String step; (step = input.readLine()) != null; ) {
      if (!step.equals("release")) block();
      if (!step.equals("block")) release();
      values.append(step).append("_ns=").append(waitedNanos).append(' ');
      System.out.println("finished " + step);
    }
    Workload.report(true, values.toString());
  }
}
