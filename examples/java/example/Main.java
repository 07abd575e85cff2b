package example;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

/** A small shop with four endpoints, each with one planted performance problem. */
public final class Main {
  private Main() {}

  public static void main(String[] args) throws InterruptedException {
    try {
      System.exit(run(new Flags(args)) ? 0 : 1);
    } catch (IllegalArgumentException e) {
      System.err.println("example-service: " + e.getMessage() + "\n" + Flags.USAGE);
      System.exit(2);
    } catch (IOException e) {
      System.err.println("example-service: cannot listen: " + e.getMessage());
      System.exit(1);
    }
  }

  private static boolean run(Flags flags) throws IOException, InterruptedException {
    Load[] loads = {
        new Load("/search", 25, 1),
        new Load("/orders", 50, 24),
        new Load("/report", 10, 1),
        new Load("/rates", 20, 4),
    };
    int threads = 0;
    for (Load load : loads) {
      threads += load.maxInFlight; // No endpoint can starve another of threads.
    }

    Rates rates = new Rates();
    ScheduledExecutorService refresher =
        Executors.newSingleThreadScheduledExecutor(task -> new Thread(task, "refresher"));
    refresher.scheduleWithFixedDelay(
        rates::refreshWhileHoldingLock, 0, Rates.MILLIS_BETWEEN_REFRESHES, TimeUnit.MILLISECONDS);

    try (Server server = new Server(flags.port, threads, flags.virtualThreads)) {
      server.route("/search", new Search(flags.regressAfterSeconds)::handle);
      server.route("/orders", new Orders()::handle);
      server.route("/report", Report::handle);
      server.route("/rates", rates::handle);
      InetSocketAddress address = server.start();
      if (flags.loadSeconds == Flags.UNSET) {
        System.out.println("serving on http://127.0.0.1:" + address.getPort());
        Thread.sleep(Long.MAX_VALUE); // Until a signal ends the JVM.
      }
      return drive(loads, address, flags.loadSeconds);
    } finally {
      refresher.shutdownNow();
    }
  }

  /** Prints a summary, and returns whether every request was answered. */
  private static boolean drive(Load[] loads, InetSocketAddress server, int seconds)
      throws InterruptedException {
    long nanos = TimeUnit.SECONDS.toNanos(seconds);
    List<Thread> threads = new ArrayList<>();
    for (Load load : loads) {
      Thread thread = new Thread(() -> load.drive(server, nanos), "load" + load.path);
      thread.start();
      threads.add(thread);
    }
    for (Thread thread : threads) {
      thread.join();
    }
    StringJoiner counts = new StringJoiner(", ");
    int failed = 0;
    for (Load load : loads) {
      counts.add(load.answered + " " + load.path);
      failed += load.failed;
    }
    System.out.println("served in " + seconds + " s: " + counts + "; " + failed + " failed");
    return failed == 0;
  }
}
