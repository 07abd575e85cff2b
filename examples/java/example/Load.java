package example;

import java.io.IOException;
import java.io.InputStream;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.TimeUnit;

/**
 * Steady, bounded load on one endpoint. One thread keeps several requests in flight, so that the
 * generator takes little room in a wall-clock profile.
 */
final class Load {
  private static final int TIMEOUT_MILLIS = 30_000;
  private static final String OK = "HTTP/1.1 200";

  final String path;
  final int maxInFlight;
  private final long periodNanos;
  private final byte[] buffer = new byte[512];
  int answered;
  int failed;

  Load(String path, int maxPerSecond, int maxInFlight) {
    this.path = path;
    this.maxInFlight = maxInFlight;
    this.periodNanos = TimeUnit.SECONDS.toNanos(1) / maxPerSecond;
  }

  void drive(InetSocketAddress server, long durationNanos) {
    Queue<Socket> inFlight = new ArrayDeque<>();
    long start = System.nanoTime();
    try {
      for (long due = 0; due < durationNanos;) {
        TimeUnit.NANOSECONDS.sleep(due - (System.nanoTime() - start));
        inFlight.add(send(server));
        if (inFlight.size() == maxInFlight) {
          receive(inFlight.remove());
        }
        // A late request is not made up for with a burst.
        due = Math.max(due + periodNanos, System.nanoTime() - start);
      }
      while (!inFlight.isEmpty()) {
        receive(inFlight.remove());
      }
    } catch (IOException | InterruptedException e) {
      System.err.println("example-service: load on " + path + " stopped: " + e);
      failed++;
    }
  }

  private Socket send(InetSocketAddress server) throws IOException {
    Socket socket = new Socket(Proxy.NO_PROXY);
    socket.setSoTimeout(TIMEOUT_MILLIS);
    socket.connect(server, TIMEOUT_MILLIS);
    String request = "GET " + path + " HTTP/1.0\r\n\r\n";
    socket.getOutputStream().write(request.getBytes(StandardCharsets.UTF_8));
    return socket;
  }

  private void receive(Socket socket) throws IOException {
    StringBuilder response = new StringBuilder();
    try (InputStream in = socket.getInputStream()) {
      for (int size; (size = in.read(buffer)) > 0;) {
        response.append(new String(buffer, 0, size, StandardCharsets.UTF_8));
      }
    }
    if (response.indexOf(OK) == 0) {
      answered++;
    } else {
      failed++;
    }
  }
}
