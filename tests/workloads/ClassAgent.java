import java.lang.reflect.Method;

/** A JVMTI agent, in class_agent.cpp. The property `class.agent` gives the path of that library. */
final class ClassAgent {
  static final int SOUND = 0;
  static final int WRONG_STORE = 1;
  static final int NO_STACK_MAPS = 2;

  static {
    System.load(System.getProperty("class.agent"));
  }

  private ClassAgent() {}

  /** From now on every method of every class gets a timer and a counter, with such a flaw. */
  static native void rewrite(int flaw);

  /** Returns JVMTI's error. Null stands for every class that can be changed. */
  static native int retransform(Class<?> type);

  static native int redefine(Class<?> type, byte[] bytes);

  static native boolean isRewrittenAndVerified(Class<?> type);

  static native byte[] bytecodeOf(Method method);

  /** NAME=VALUE pairs. */
  static native String counts();
}
