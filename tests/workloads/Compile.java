import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import javax.tools.ToolProvider;

/**
 * Runs javac in the current folder, over and over: deep stacks, class loading, deoptimisation, and
 * work for the JIT compilers and the collector. Usage: Compile MAIN_THREAD_CPU_SECONDS
 */
public class Compile {
  private static final String METHOD =
      "Map<Integer, List<String>> m%d(List<String> l) { return l.stream()"
          + ".filter(s -> s.length() > %<d).map(s -> s + l.size())"
          + ".sorted(Comparator.comparing(String::length)).collect("
          + "Collectors.groupingBy(String::length, TreeMap::new, Collectors.toList())); }%n";

  static Path writeSource() throws IOException {
    StringBuilder source = new StringBuilder("import java.util.*; import java.util.stream.*;\n");
    source.append("class Big {\n");
    for (int i = 0; i < 20; i++) source.append(String.format(METHOD, i));
    source.append("}\n");
    return Files.write(Paths.get("Big.java"), source.toString().getBytes(StandardCharsets.UTF_8));
  }

  public static void main(String[] args) throws IOException {
    Path file = writeSource();
    int status;
    do {
      status = ToolProvider.getSystemJavaCompiler().run(null, null, null, file.toString());
      System.gc();
    } while (status == 0 && Workload.threadCpuSeconds() < Double.parseDouble(args[0]));
    Workload.report(status == 0, "cpu_ms=" + Workload.hostCpuMillis());
  }
}
