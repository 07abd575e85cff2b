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

/** The JDK's HTTP server on loopback, with a fixed pool of threads named request-N. */
final class Server implements AutoCloseable {
  private static final int BACKLOG = 64;

  private final HttpServer http;
  private final ExecutorService workers;

  Server(int port, int threads) throws IOException {
    http = HttpServer.create(new InetSocketAddress("127.0.0.1", port), BACKLOG);
    AtomicInteger count = new AtomicInteger();
    workers = Executors.newFixedThreadPool(
        threads, task -> new Thread(task, "request-" + count.getAndIncrement()));
    http.setExecutor(workers);
  }

  void route(String path, Callable<String> endpoint) {
    http.createContext(path, exchange -> serve(exchange, endpoint));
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

  private static void serve(HttpExchange exchange, Callable<String> endpoint) throws IOException {
    int status = 200;
    String text;
    try {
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
