package shop;

import java.io.InputStream;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import libprof.Prof;
import libprof.Scope;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/**
 * A Spring Boot service that loads itself. It records before.jfr while its list has no initial
 * capacity, and after.jfr once it has.
 */
@SpringBootApplication
@RestController
public class Shop {
  private static final int ITEMS = 200_000;
  private static final int REQUESTS = 250;
  private static final long PACE_NANOS = 20_000_000;
  private static final String EVENTS = "start,event=cpu+alloc,interval=2ms,file=";
  private static volatile boolean fixed;

  static List<String> listItems() {
    List<String> items = fixed ? new ArrayList<>(ITEMS) : new ArrayList<>();
    for (int i = 0; i < ITEMS; i++) items.add("item");
    return items;
  }

  @GetMapping("/items")
  public String items() {
    try (Scope label = Prof.label("endpoint", "/items"); Scope span = Prof.span("items")) {
      return listItems().size() + " items";
    }
  }

  // At a pace that the service's speed does not set, as real clients keep.
  private static void load(URI address) throws Exception {
    for (int i = 0; i < REQUESTS; i++) {
      long next = System.nanoTime() + PACE_NANOS;
      try (InputStream answer = address.toURL().openStream()) {
        answer.readAllBytes();
      }
      TimeUnit.NANOSECONDS.sleep(next - System.nanoTime());
    }
  }

  public static void main(String[] args) throws Exception {
    try (ConfigurableApplicationContext context = SpringApplication.run(Shop.class,
        "--server.address=127.0.0.1", "--server.port=0", "--logging.level.root=off", "--spring.main.banner-mode=off")) {
      URI address = URI.create("http://127.0.0.1:" + context.getEnvironment().getProperty("local.server.port") + "/items");
      load(address); // Warms up.
      for (String file : new String[] {"before.jfr", "after.jfr"}) {
        Prof.execute(EVENTS + file);
        load(address);
        Prof.execute("stop");
        fixed = true;
      }
    }
    System.out.println("ok requests=" + 3 * REQUESTS);
  }
}
