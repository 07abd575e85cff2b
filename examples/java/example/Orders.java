package example;

import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;

/** GET /orders waits: its requests queue for a database connection pool that is far too small. */
final class Orders {
  private static final int POOL_SIZE = 2;
  private static final long QUERY_MILLIS = 50;

  private final BlockingQueue<Integer> idleConnections =
      new ArrayBlockingQueue<>(POOL_SIZE, /* fair= */ true);

  Orders() {
    for (int connection = 0; connection < POOL_SIZE; connection++) {
      idleConnections.add(connection);
    }
  }

  String handle() throws InterruptedException {
    int connection = waitForConnection();
    try {
      return runQuery(connection);
    } finally {
      idleConnections.add(connection);
    }
  }

  private int waitForConnection() throws InterruptedException {
    return idleConnections.take();
  }

  private static String runQuery(int connection) throws InterruptedException {
    Thread.sleep(QUERY_MILLIS); // The database's round trip.
    return "orders read on connection " + connection;
  }
}
