/**
 * Asks for safepoints while one thread is in a long counted loop, in which C2 leaves no poll under
 * the right flags, and another polls often. Usage: SlowSafepoints COUNT
 */
public class SlowSafepoints {
  static volatile boolean over;
  static volatile int loops;

  static long countedLoop(int rounds) {
    long x = Workload.sink;
    for (int i = 0; i < rounds; i++) x = x * 6364136223846793005L + (x >>> 7) + i;
    return x;
  }

  static void rude() {
    for (int i = 0; i < 30000; i++) Workload.sink = countedLoop(100);
    while (!over) {
      loops++;
      Workload.sink = countedLoop(60000000);
    }
  }

  static void polite() {
    while (!over) Workload.burn(100);
  }

  public static void main(String[] args) throws InterruptedException {
    Thread rude = new Thread(SlowSafepoints::rude);
    Thread polite = new Thread(SlowSafepoints::polite);
    rude.start();
    polite.start();
    for (int left = Integer.parseInt(args[0]); left > 0; left--) {
      for (int seen = loops; loops == seen; ) Thread.sleep(1);
      Thread.getAllStackTraces();
    }
    over = true;
    rude.join();
    polite.join();
    Workload.report(true, "loops=" + loops);
  }
}
