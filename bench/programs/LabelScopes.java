import libprof.Prof;
import libprof.Scope;

/** Times opening and closing a label's scope, which is two changes. Usage: LabelScopes */
public class LabelScopes {
  private static final int SCOPES = 5_000_000;
  private static final String[] PATHS = {"/api/v1/orders", "/api/v1/search", "/health", "/api/v1/customers/{id}"};

  static double nanosPerChange() {
    long start = System.nanoTime();
    for (int i = 0; i < SCOPES; i++) {
      Scope scope = Prof.label("endpoint", PATHS[i & 3]);
      scope.close();
    }
    return (System.nanoTime() - start) / (2.0 * SCOPES);
  }

  public static void main(String[] args) {
    nanosPerChange();
    System.out.println("ok ns=" + nanosPerChange() + " available=" + (Prof.isAvailable() ? 1 : 0));
  }
}
