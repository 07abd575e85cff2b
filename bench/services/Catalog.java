package catalog;

import java.util.List;
import java.util.stream.IntStream;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** A Spring Boot service with one JSON endpoint. Prints its port, and ends with its input. */
@SpringBootApplication
@RestController
public class Catalog {
  public record Item(int id, String name, double price, List<String> tags) {}

  @GetMapping("/items")
  public List<Item> items(@RequestParam("count") int count) {
    return IntStream.range(0, count)
        .mapToObj(id -> new Item(id, "item " + id, id * 1.25, List.of("new", "sale")))
        .toList();
  }

  public static void main(String[] args) throws Exception {
    try (ConfigurableApplicationContext context = SpringApplication.run(Catalog.class,
        "--server.address=127.0.0.1", "--server.port=0", "--logging.level.root=off",
        "--spring.main.banner-mode=off")) {
      System.out.println(context.getEnvironment().getProperty("local.server.port"));
      System.in.readAllBytes();
    }
  }
}
