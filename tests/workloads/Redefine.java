import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Redefines a class over and over, while another thread runs old and new versions of its methods.
 * Usage: java -javaagent:JAR Redefine CPU_SECONDS, where JAR's manifest names this class.
 */
public class Redefine {
  private static Instrumentation instrumentation;

  public static class Target {
    static void outer(double cpuSeconds) {
      while (Workload.threadCpuSeconds() < cpuSeconds) Workload.sink += inner();
    }

    static long inner() {
      long x = "version-0000".hashCode();
      for (int i = 0; i < 200000; i++) x = x * 6364136223846793005L + (x >>> 7) + 1;
      return x;
    }
  }

  public static void premain(String options, Instrumentation given) {
    instrumentation = given;
  }

  public static void main(String[] args) throws Exception {
    byte[] code = Files.readAllBytes(Paths.get(Redefine.class.getResource("Redefine$Target.class").toURI()));
    String template = new String(code, StandardCharsets.ISO_8859_1);
    Thread worker = new Thread(() -> Target.outer(Double.parseDouble(args[0])));
    worker.start();
    int versions = 0;
    for (; worker.isAlive(); worker.join(20)) {
      String next = template.replace("version-0000", String.format("version-%04d", ++versions));
      instrumentation.redefineClasses(new ClassDefinition(Target.class, next.getBytes(StandardCharsets.ISO_8859_1)));
      if (versions % 10 == 0) System.gc();
    }
    Workload.report(true, "versions=" + versions);
  }
}
