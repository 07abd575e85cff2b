import java.io.IOException;
import javax.tools.ToolProvider;

/** Usage: TimedCompile SECONDS. The work of Compile, for that much elapsed time. */
public final class TimedCompile {
  public static void main(String[] args) throws IOException {
    long end = System.nanoTime() + (long) (Double.parseDouble(args[0]) * 1e9);
    String source = Compile.writeSource().toString();
    int compilations = 0;
    int status = 0;
    for (; status == 0 && System.nanoTime() < end; compilations++) {
      status = ToolProvider.getSystemJavaCompiler().run(null, null, null, source);
      System.gc();
    }
    Workload.report(status == 0, "compilations=" + compilations);
  }
}
