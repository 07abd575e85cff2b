package libprof;

/** Undoes what opened it. Close it on the same thread, as try-with-resources does. */
public interface Scope extends AutoCloseable {
  @Override
  void close();
}
