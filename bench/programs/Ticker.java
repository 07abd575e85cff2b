import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Usage: Ticker CLASSES THREADS. Loads that many classes, starts that many threads that wait, and
 * reads the clock in a tight loop. For each line of input it prints the loop's longest pause since
 * the line before, less any time that it waited for a CPU.
 */
public final class Ticker {
  private static final long SHORTEST_PAUSE_NANOS = 50_000;
  private static final AtomicLong longest = new AtomicLong();
  private static final List<Object> kept = new ArrayList<>();

  public static class Gen00000000 {
    int first(int x) { return x + 1; }
    int second(int x) { return first(x) * 3; }
    int third(int x) { return second(x) - first(x); }
    int fourth(int x) { return third(x) ^ x; }
  }

  private static final class Loader extends ClassLoader {
    Object create(String template, int id) throws ReflectiveOperationException {
      String renamed = template.replace("Gen00000000", String.format("Gen%08d", id));
      byte[] code = renamed.getBytes(StandardCharsets.ISO_8859_1);
      return defineClass(null, code, 0, code.length).getConstructor().newInstance();
    }
  }

  public static void main(String[] args) throws Exception {
    String template = readTemplate();
    Loader loader = new Loader();
    for (int id = Integer.parseInt(args[0]); id > 0; id--) kept.add(loader.create(template, id));
    for (int i = Integer.parseInt(args[1]); i > 0; i--) start(Ticker::waitForEver);
    System.gc();
    start(Ticker::tick);
    Thread.sleep(1000); // For the compilers.
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    do {
      System.out.println(longest.getAndSet(0));
    } while (input.readLine() != null);
  }

  private static String readTemplate() throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (InputStream file = Ticker.class.getResourceAsStream("Ticker$Gen00000000.class")) {
      for (int next = file.read(); next >= 0; next = file.read()) bytes.write(next);
    }
    return bytes.toString("ISO-8859-1");
  }

  private static void start(Runnable work) {
    Thread thread = new Thread(work);
    thread.setDaemon(true);
    thread.start();
  }

  private static void waitForEver() {
    try {
      new CountDownLatch(1).await();
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  private static void tick() {
    try (RandomAccessFile statistics = new RandomAccessFile("/proc/thread-self/schedstat", "r")) {
      byte[] line = new byte[128];
      long queued = queuedNanos(statistics, line);
      while (true) {
        long pause = nextPause();
        long before = queued;
        queued = queuedNanos(statistics, line);
        longest.accumulateAndGet(pause - (queued - before), Math::max);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static long nextPause() {
    for (long last = System.nanoTime(); ; ) {
      long now = System.nanoTime();
      if (now - last > SHORTEST_PAUSE_NANOS) return now - last;
      last = now;
    }
  }

  private static long queuedNanos(RandomAccessFile statistics, byte[] line) throws IOException {
    statistics.seek(0);
    String text = new String(line, 0, statistics.read(line), StandardCharsets.ISO_8859_1);
    return Long.parseLong(text.split(" ")[1]);
  }
}
