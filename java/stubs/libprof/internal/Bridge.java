package libprof.internal;

/**
 * Only to compile against: the agent gives this class to the boot loader. Every released jar calls
 * these methods, so they never change. {@code thread} is a virtual thread's id, or 0 for the calling
 * platform thread.
 */
public final class Bridge {
  private Bridge() {}

  public static native String execute(String options);

  /** The label's id, negated if it stands for values beyond the limit; 0 if there is no room. */
  public static native int intern(String key, String value);

  /** Returns the label of the same key that it replaces, or 0. */
  public static native int set(long thread, int label);

  public static native void restore(long thread, int label, int earlier);

  public static native void setTrace(long thread, long high, long low, long span);

  public static native long getTrace(long thread, int part);

  public static native void recordSpan(long thread, int label, long nanos);
}
