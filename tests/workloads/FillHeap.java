import java.util.ArrayList;
import java.util.List;

/** Allocates a little, pauses, and then fills the heap at once. */
public class FillHeap {
    static final List<byte[]> KEPT = new ArrayList<>();

    static void early() {
        for (int i = 0; i < 200; i++) KEPT.add(new byte[50_000]);
    }

    static void last() {
        while (true) KEPT.add(new byte[50_000]);
    }

    public static void main(String[] args) throws InterruptedException {
        System.out.println("ok jdk=" + System.getProperty("java.specification.version").replace("1.8", "8"));
        early();
        Thread.sleep(2000);
        last();
    }
}
