import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.URI;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Has every method of java.base, or of rt.jar, rewritten, and the JVM verify each class. Then shows
 * that it would notice a flaw. Usage: java -Xverify:all -Dclass.agent=LIBRARY RewriteAll
 */
public class RewriteAll {
  private static final int FAILS_VERIFICATION = 62;

  private static final class Definer extends ClassLoader {
    Class<?> define(String name, byte[] bytes) {
      return defineClass(name, bytes, 0, bytes.length);
    }
  }

  /** Has a choice and a handler, and an object under construction across both. */
  public static class Sample extends Exception {
    public Sample(boolean fails) {
      super(fails ? String.valueOf(new int[0][0]) : new String(fails ? "a" : "b"));
      try {
        Integer.parseInt(getMessage());
      } catch (NumberFormatException e) {
        initCause(e);
      }
    }
  }

  private static List<String> namesOfClasses() throws IOException {
    Path jar = Paths.get(System.getProperty("java.home"), "lib", "rt.jar");
    Path root =
        Files.exists(jar)
            ? FileSystems.newFileSystem(jar, (ClassLoader) null).getPath("/")
            : FileSystems.getFileSystem(URI.create("jrt:/")).getPath("/modules/java.base");
    try (Stream<Path> files = Files.walk(root)) {
      return files
          .map(file -> root.relativize(file).toString())
          .filter(name -> name.endsWith(".class") && !name.equals("module-info.class"))
          .map(name -> name.substring(0, name.length() - 6).replace('/', '.'))
          .collect(Collectors.toList());
    }
  }

  /** Its method `run` jumps as far as a short jump can, and back. */
  private static byte[] farJumps() throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    DataOutputStream out = new DataOutputStream(bytes);
    for (int number : new int[] {0xcafe, 0xbabe, 0, 52, 9}) out.writeShort(number);
    for (String text : "Far java/lang/Object run ()V Code StackMapTable".split(" ")) {
      out.write(1);
      out.writeUTF(text);
    }
    out.write(new byte[] {7, 0, 1, 7, 0, 2});
    int far = Short.MAX_VALUE;
    for (int number : new int[] {0x21, 7, 8, 0, 0, 1, 9, 3, 4, 1, 5}) out.writeShort(number);
    out.writeInt(8 + far + 3 + 4 + 12);
    out.writeInt(0);
    out.writeInt(far + 3);
    out.write(167);
    out.writeShort(far);
    out.write(new byte[far - 4]);
    out.write(new byte[] {(byte) 177, (byte) 167});
    for (int number : new int[] {3 - far, 0, 1, 6, 0, 6, 2, 3 << 8 | 251, far - 4, 0}) {
      out.writeShort(number);
    }
    return bytes.toByteArray();
  }

  private static boolean runs(byte[] sample) throws ReflectiveOperationException {
    try {
      Class<?> type = new Definer().define("RewriteAll$Sample", sample);
      return ((Exception) type.getConstructor(boolean.class).newInstance(false)).getCause() != null;
    } catch (VerifyError e) {
      return false;
    }
  }

  public static void main(String[] args) throws Exception {
    List<String> names = namesOfClasses();
    byte[] sample = Files.readAllBytes(Paths.get(Sample.class.getResource("RewriteAll$Sample.class").toURI()));
    byte[] withNoStackMaps = sample.clone();
    withNoStackMaps[7] = 49;

    ClassAgent.rewrite(ClassAgent.SOUND);
    boolean good = ClassAgent.retransform(null) == 0;
    int verified = 0;
    for (String name : names) {
      Class<?> type = Class.forName(name, false, null);
      type.getDeclaredFields(); // Links it.
      if (ClassAgent.isRewrittenAndVerified(type)) {
        verified++;
      } else {
        System.err.println("not rewritten: " + name);
      }
    }
    new Definer().define("Far", farJumps()).getMethod("run").invoke(null);
    good &= runs(sample) && runs(withNoStackMaps);
    String counts = ClassAgent.counts();

    int caught = 0;
    for (int flaw : new int[] {ClassAgent.WRONG_STORE, ClassAgent.NO_STACK_MAPS}) {
      ClassAgent.rewrite(flaw);
      if (!runs(sample)) caught++;
      if (ClassAgent.retransform(java.util.BitSet.class) == FAILS_VERIFICATION) caught++;
    }
    ClassAgent.rewrite(ClassAgent.SOUND);
    System.out.println(
        (good ? "ok" : "FAIL") + " classes=" + names.size() + " verified=" + verified
            + " caught=" + caught + " " + counts);
  }
}
