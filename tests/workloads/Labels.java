import libprof.Prof;
import libprof.Scope;

/** Uses prof.jar, and starts its own recording if it can. Usage: Labels [OPTIONS] */
public class Labels {
  static volatile Object sink;

  static void work() throws InterruptedException {
    Workload.burnUntil(Workload.threadCpuSeconds() + 0.1);
    Thread.sleep(100);
    for (int i = 0; i < 40; i++) sink = new byte[1 << 20];
  }

  static void inner() throws InterruptedException {
    try (Scope label = Prof.label("what", "inner \u00e9\ud83d\ude00"); Scope trace = Prof.trace(1, 2, 3);
        Scope span = Prof.span("step")) {
      work();
    }
  }

  static void outer() throws InterruptedException {
    work();
  }

  public static void main(String[] args) throws InterruptedException {
    if (args.length > 0) Prof.execute(args[0]);
    boolean refused = false;
    try {
      Prof.execute("start,interval=never");
    } catch (IllegalStateException e) {
      refused = e.getMessage().contains("interval=never");
    }
    try (Scope label = Prof.label("what", "outer"); Scope none = Prof.label("nothing", null)) {
      inner();
      outer();
    }
    Workload.report(refused == Prof.isAvailable(), "available=" + (Prof.isAvailable() ? 1 : 0));
  }
}
