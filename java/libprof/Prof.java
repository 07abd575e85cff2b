package libprof;

import java.util.concurrent.ConcurrentHashMap;
import libprof.internal.Bridge;

/**
 * Labels, trace ids and spans for libprof's samples. They belong to the calling thread, and follow a
 * virtual one from carrier to carrier. Without the agent, nothing here does anything.
 *
 * <pre>{@code
 * try (Scope label = Prof.label("endpoint", path); Scope span = Prof.span("request")) {
 *   handle(request);
 * }
 * }</pre>
 */
public final class Prof {
  private static final Scope NOTHING = new Scope() {
    @Override
    public void close() {}
  };
  private static final int MOST_CACHED_VALUES = 1000;
  private static final Class<?> VIRTUAL_THREAD = findVirtualThreadClass();
  private static final ConcurrentHashMap<String, ConcurrentHashMap<String, Integer>> IDS =
      new ConcurrentHashMap<>();

  private Prof() {}

  /** Whether the agent is in this JVM. */
  public static boolean isAvailable() {
    return Agent.isPresentNow();
  }

  /**
   * Carries out an option string, such as "start,event=cpu" or "dump,collapsed", and returns the
   * reply, which may be empty.
   *
   * @throws IllegalStateException if the agent refuses it
   */
  public static String execute(String options) {
    return Agent.isPresentNow() ? Bridge.execute(options) : "";
  }

  /** Gives this thread's samples a label. A null key or value gives none. */
  public static Scope label(String key, String value) {
    int label = idOf(key, value);
    return label == 0 ? NOTHING : new LabelScope(label);
  }

  /** Gives this thread's samples the labels trace_id and span_id. */
  public static Scope trace(long traceHigh, long traceLow, long spanId) {
    return Agent.isPresent() ? new TraceScope(traceHigh, traceLow, spanId) : NOTHING;
  }

  /** Times an operation of this thread, whose samples have the label "span" meanwhile. */
  public static Scope span(String name) {
    int label = idOf("span", name);
    return label == 0 ? NOTHING : new SpanScope(label);
  }

  /** For an operation of this thread that has just ended, and that you have timed yourself. */
  public static void recordSpan(String name, long durationNanos) {
    int label = idOf("span", name);
    if (label != 0) Bridge.recordSpan(bridgeId(Thread.currentThread()), label, durationNanos);
  }

  private static int idOf(String key, String value) {
    if (key == null || value == null || !Agent.isPresent()) return 0;
    ConcurrentHashMap<String, Integer> values = IDS.get(key);
    Integer known = values == null ? null : values.get(value);
    return known != null ? known : intern(key, value);
  }

  private static int intern(String key, String value) {
    int id = Bridge.intern(key, value);
    if (id <= 0) return -id;
    IDS.putIfAbsent(key, new ConcurrentHashMap<>());
    ConcurrentHashMap<String, Integer> values = IDS.get(key);
    if (values.size() < MOST_CACHED_VALUES) values.put(value, id);
    return id;
  }

  private static long bridgeId(Thread thread) {
    return thread.getClass() == VIRTUAL_THREAD ? thread.getId() : 0;
  }

  private static Class<?> findVirtualThreadClass() {
    try {
      return Class.forName("java.lang.VirtualThread", false, null);
    } catch (ClassNotFoundException | SecurityException e) {
      return null;
    }
  }

  private abstract static class ThreadScope implements Scope {
    private Thread owner = Thread.currentThread();
    final long thread = bridgeId(owner);

    abstract void undo();

    @Override
    public final void close() {
      // Only its owner may write a thread's labels.
      if (owner != Thread.currentThread()) return;
      owner = null;
      undo();
    }
  }

  private static class LabelScope extends ThreadScope {
    final int label;
    private final int earlier;

    LabelScope(int label) {
      this.label = label;
      earlier = Bridge.set(thread, label);
    }

    @Override
    void undo() {
      Bridge.restore(thread, label, earlier);
    }
  }

  private static final class SpanScope extends LabelScope {
    private final long start = System.nanoTime();

    SpanScope(int label) {
      super(label);
    }

    @Override
    void undo() {
      Bridge.recordSpan(thread, label, System.nanoTime() - start);
      super.undo();
    }
  }

  private static final class TraceScope extends ThreadScope {
    private final long high = Bridge.getTrace(thread, 0);
    private final long low = Bridge.getTrace(thread, 1);
    private final long span = Bridge.getTrace(thread, 2);

    TraceScope(long traceHigh, long traceLow, long spanId) {
      Bridge.setTrace(thread, traceHigh, traceLow, spanId);
    }

    @Override
    void undo() {
      Bridge.setTrace(thread, high, low, span);
    }
  }
}
