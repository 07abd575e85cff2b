package example;

/** GET /rates contends for a lock: the refresher holds it all through a slow download. */
final class Rates {
  static final long MILLIS_BETWEEN_REFRESHES = 300;
  private static final long DOWNLOAD_MILLIS = 200;

  private int version;

  String handle() {
    return "exchange rates, version " + readRates();
  }

  private synchronized int readRates() {
    return version;
  }

  synchronized void refreshWhileHoldingLock() {
    try {
      Thread.sleep(DOWNLOAD_MILLIS);
      version++;
    } catch (InterruptedException stopping) {
      Thread.currentThread().interrupt();
    }
  }
}
