import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Allocates deep in a virtual thread, whose older frames stay in the heap after each yield. */
public class VirtualAllocation {
  static Object kept;

  static void allocate() {
    Thread.yield();
    for (int i = 0; i < 64; i++) kept = new long[126];
  }

  static void descend(int depth) {
    if (depth > 0) {
      descend(depth - 1);
    } else {
      for (int i = 0; i < 10; i++) allocate();
    }
  }

  static void task() {
    for (int i = 0; i < 400; i++) descend(100);
  }

  public static void main(String[] args) throws Exception {
    ExecutorService executor =
        (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    executor.submit(VirtualAllocation::task).get();
    Workload.report(true, "");
  }
}
