/**
 * Holds 4 MiB, and exits while four threads are still making garbage. Usage: AllocationStorm SECONDS
 */
public class AllocationStorm {
  private static final Object[] HELD = new Object[4096];
  static Object kept;

  static void hold() {
    for (int i = 0; i < HELD.length; i++) HELD[i] = new long[126];
  }

  static void churn() {
    for (int i = 0; ; i++) kept = new byte[i & 4095];
  }

  public static void main(String[] args) throws InterruptedException {
    for (int i = 0; i < 4; i++) new Thread(AllocationStorm::churn).start();
    Thread holder = new Thread(AllocationStorm::hold);
    holder.start();
    holder.join();
    System.gc();
    Thread.sleep((long) (Double.parseDouble(args[0]) * 1000));
    Workload.report(true, "");
  }
}
