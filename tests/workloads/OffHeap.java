import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** For each line of its input, keeps 16 MiB more of native memory. Usage: OffHeap */
public class OffHeap {
  private static final List<ByteBuffer> KEPT = new ArrayList<>();

  static void keep() {
    for (int i = 0; i < 16; i++) KEPT.add(ByteBuffer.allocateDirect(1 << 20));
  }

  public static void main(String[] args) throws IOException {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    System.out.println("ready");
    for (String line; (line = input.readLine()) != null; ) {
      keep();
      System.out.println("finished " + line);
    }
    Workload.report(true, "each=" + (16 << 20));
  }
}
