package example;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import libprof.Prof;
import libprof.Scope;

/** The JDK's HTTP server on loopback, with a pool of threads named request-N, or virtual ones. */
final class Server implements AutoCloseable {
  private static final int BACKLOG = 64;

  private final HttpServer http;
  private final ExecutorService workers;

  Server(int port, int threads, boolean virtual) throws IOException {
    http = HttpServer.create(new InetSocketAddress("127.0.0.1", port), BACKLOG);
    AtomicInteger count = new AtomicInteger();
    workers = virtual ? virtualThreads() : Executors.newFixedThreadPool(
        threads, task -> new Thread(task, "request-" + count.getAndIncrement()));
    http.setExecutor(workers);
  }

  void route(String path, Callable<String> endpoint) {
    http.createContext(path, exchange -> serve(exchange, path, endpoint));
  }

  InetSocketAddress start() {
    http.start();
    return http.getAddress();
  }

  @Override
  public void close() {
    http.stop(0);
    workers.shutdownNow();
  }

  // By name, so that this still builds for Java 8.
  private static ExecutorService virtualThreads() {
    try {
      return (ExecutorService)
          Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    } catch (ReflectiveOperationException e) {
      throw new IllegalArgumentException("--threads virtual needs Java 21", e);
    }
  }

  private static void serve(HttpExchange exchange, String path, Callable<String> endpoint)
      throws IOException {
    int status = 200;
    String text;
    try (Scope label = Prof.label("endpoint", path); Scope span = Prof.span(path)) {
      text = endpoint.call();
    } catch (Exception e) {
      status = 500;
      text = e.toString();
    }
    byte[] body = (text + "\n").getBytes(StandardCharsets.UTF_8);
    exchange.sendResponseHeaders(status, body.length);
    try (OutputStream out = exchange.getResponseBody()) {
      out.write(body);
    }
  }
}
