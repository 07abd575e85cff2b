package shop;

import java.nio.charset.StandardCharsets;
import one.profiler.AsyncProfiler;
import one.profiler.Counter;

/** Written against async-profiler's own Java class. Usage: PeerApi LIBRARY */
public final class PeerApi {
  static volatile long sink;

  static void spin(long millis) {
    for (long end = System.nanoTime() + millis * 1_000_000; System.nanoTime() < end; ) sink++;
  }

  public static void main(String[] args) throws Exception {
    AsyncProfiler profiler = AsyncProfiler.getInstance(args[0]);
    profiler.start("cpu", 1_000_000);
    spin(300);
    profiler.stop();
    long samples = profiler.getSamples();
    boolean good = profiler.dumpCollapsed(Counter.SAMPLES).contains("shop/PeerApi.main;shop/PeerApi.spin");
    good &= new String(profiler.dumpOtlp(Counter.TOTAL), StandardCharsets.ISO_8859_1).contains("PeerApi.spin");
    try {
      profiler.stop();
      good = false;
    } catch (IllegalStateException e) {
      good &= e.getMessage().equals("Profiler is not active");
    }

    profiler.execute("start,wall=5ms,filter");
    profiler.addThread(Thread.currentThread());
    spin(200);
    for (String line : profiler.execute("stop,collapsed,threads").split("\n")) good &= line.startsWith("[main tid=");
    System.out.println((good ? "ok" : "FAIL") + " samples=" + samples);
  }
}
