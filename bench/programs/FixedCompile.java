import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import javax.tools.ToolProvider;

/**
 * Usage: FixedCompile THREADS DEPTH COMPILATIONS. The work of Compile, a fixed number of times, on
 * threads that first go DEPTH frames deep.
 */
public final class FixedCompile {
  public static void main(String[] args) throws Exception {
    int depth = Integer.parseInt(args[1]);
    Path source = Compile.writeSource();
    List<Callable<Integer>> jobs = new ArrayList<>();
    for (int i = Integer.parseInt(args[2]); i > 0; i--) jobs.add(() -> descend(depth, source));
    ExecutorService pool = Executors.newFixedThreadPool(Integer.parseInt(args[0]));
    int failures = 0;
    for (Future<Integer> status : pool.invokeAll(jobs)) failures += status.get();
    Workload.report(failures == 0, "compilations=" + jobs.size());
  }

  private static int descend(int depth, Path source) throws Exception {
    if (depth > 0) return descend(depth - 1, source);
    Path folder = Files.createDirectories(Paths.get(Thread.currentThread().getName()));
    return ToolProvider.getSystemJavaCompiler().run(
        null, null, null, "-d", folder.toString(), source.toString());
  }
}
