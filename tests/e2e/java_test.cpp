// Java programs: is the profile true, and is the JVM unharmed?

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

// Otherwise compiler threads come and go, and take their CPU time out of a workload's count.
Words LastingThreads() {
  return {"-XX:+IgnoreUnrecognizedVMOptions", "-XX:-UseDynamicNumberOfCompilerThreads"};
}

// Compiles in the foreground and inlines as told, so that each frame's kind is known.
Words KnownFrames() {
  return {"-Xbatch",
          "-XX:CompileCommand=quiet",
          "-XX:CompileCommand=exclude,KnownFrames::main",
          "-XX:CompileCommand=exclude,KnownFrames::outer",
          "-XX:CompileCommand=dontinline,KnownFrames::middle",
          "-XX:CompileCommand=inline,KnownFrames::inner",
          "-XX:CompileCommand=dontinline,KnownFrames::leaf",
          "KnownFrames",
          "0.3"};
}

Profiled RunJava(const Jdk& jdk, const std::string& options, const Words& arguments) {
  return RunProfiled(jdk.Java(Words{AgentPath(EveryMs(options))} + arguments));
}

// Whether a stack of the Compile workload begins where its thread did.
bool IsRooted(const Words& frames) {
  const Words entries = {"Compile.main",
                         "java/lang/System.init*",
                         "sun/launcher/LauncherHelper.*",
                         "java/lang/Thread.run",
                         "java/lang/ref/Reference$ReferenceHandler.run",
                         "java/lang/ref/Finalizer$FinalizerThread.run",
                         "jdk/internal/misc/InnocuousThread.run"};
  return IsNativeRoot(frames.front()) ||
         std::any_of(entries.begin(), entries.end(),
                     [&](const std::string& entry) { return Matches(entry, frames.front()); });
}

TEST_CASE("a 50/30/20 split in Java is reported within sampling error", "[java]") {
  const Jdk jdk = EachJdk();
  const std::string walker = GENERATE("event=cpu", "features=agct");
  const Stacks stacks = RunJava(jdk, walker, {"CpuSplit", "1.2"}).stacks;
  const Stacks split = stacks.With("CpuSplit.main;CpuSplit.*ty");
  CHECK(split.total() == AboutCpuMs(1200));
  CHECK(split.Share("CpuSplit.fifty;Workload.burnUntil") == AboutShare(0.5, 1200));
  CHECK(split.Share("CpuSplit.thirty;Workload.burnUntil") == AboutShare(0.3, 1200));
  CHECK(split.Share("CpuSplit.twenty;Workload.burnUntil") == AboutShare(0.2, 1200));
}

TEST_CASE("an inlined loop with no safepoint is charged to itself", "[java]") {
  // With the serial collector, no JDK puts a safepoint in a counted loop.
  const Words arguments = {"-XX:+UseSerialGC",
                           "-Xbatch",
                           "-XX:CompileCommand=quiet",
                           "-XX:CompileCommand=inline,InlinedLoop::hotLoop",
                           "-XX:CompileCommand=dontinline,InlinedLoop::bystander",
                           "InlinedLoop",
                           "0.6"};
  const Stacks measured = RunJava(EachJdk(), "ann", arguments).stacks.With("*.measured_*");
  CHECK(measured.total() == AboutCpuMs(600));
  CHECK(measured.Share("InlinedLoop.caller_*;InlinedLoop.hotLoop_[i]") > 0.95);
}

TEST_CASE("99% of javac's samples reach the root, on every kind of thread", "[java]") {
  const auto [run, threads] = RunJava(
      EachJdk(), "threads", LastingThreads() + Words{"-XX:+UseParallelGC", "Compile", "1.5"});
  const auto rooted = [](const Words& frames) {
    return IsRooted(Words(frames.begin() + 1, frames.end()));  // After the thread's name.
  };
  INFO("Not rooted: " << threads.Where(std::not_fn(rooted)).Summary());
  CHECK(threads.Where(rooted).total() / threads.total() >= 0.99);
  CHECK(threads.total() == WithinPercent(2, run.Value("cpu_ms")));
  CHECK(threads.WithRoot("[main tid=*]").Share("com/sun/tools/javac/*") > 0.5);
  CHECK(threads.WithRoot("[C1 Compiler*").total() > 0);
  CHECK(threads.WithRoot("[C2 Compiler*").total() > 0);
  // JDK 8 does not name its collector's threads, so their frames must tell.
  CHECK(threads.WithRoot("[GC Thread*").total() + threads.With("GCTaskThread::run").total() > 0);
}

TEST_CASE("Java frames have the right kind in each tier", "[java]") {
  const Jdk jdk = EachJdk();
  const auto [tier, calls] =
      GENERATE(std::pair("-Xint", "*.middle_[0];*.inner_[0];*.leaf_[0]"),
               std::pair("-XX:TieredStopAtLevel=1", "*.middle_[1];*.inner_[i];*.leaf_[1]"),
               std::pair("-XX:-TieredCompilation", "*.middle_[j];*.inner_[i];*.leaf_[j]"));
  const Stacks stacks = RunJava(jdk, "ann", Words{tier} + KnownFrames()).stacks;
  const Stacks outer = stacks.With("KnownFrames.main_[0];KnownFrames.outer_[0]");
  CHECK(outer.total() == AboutCpuMs(300));
  CHECK(outer.Share(calls) > 0.9);
}

TEST_CASE("Java frames have the lines that the JVM itself reports", "[java]") {
  const Jdk jdk = EachJdk();
  const std::string tier = GENERATE("-Xint", "-XX:-TieredCompilation");
  const TempFolder folder;
  const Outcome run = RunWorkload(
      folder, jdk.Java(Words{AgentPath("start,interval=1ms,file=cpu.jfr"), tier} + KnownFrames()));

  std::string callers;
  for (const char* method : {"main", "outer", "middle", "inner"}) {
    absl::StrAppend(&callers, "KnownFrames.", method, ":", run.Value(method), ";");
  }
  const Stacks stacks = JfrFile(jdk, folder / "cpu.jfr").CpuStacks();
  const Stacks in_leaf = stacks.With("KnownFrames.outer:*").With("KnownFrames.leaf:*");
  CHECK(in_leaf.Share(callers + "KnownFrames.leaf:*") == 1);
  CHECK(in_leaf.Share(absl::StrCat("KnownFrames.leaf:", run.Value("loop"))) > 0.9);
}

TEST_CASE("Java, native and kernel frames share one stack", "[java]") {
  const bool has_perf = PerfIsPermitted();
  const Stacks stacks = RunJava(EachJdk(), has_perf ? "event=cpu-clock" : "event=cpu",
                                {"SteadyLoad", "0.8", "syscalls"})
                            .stacks;
  const Stacks reading = stacks.With("SteadyLoad.run;SteadyLoad.inKernel");
  CHECK(reading.total() == AboutCpuMs(400));
  const Stacks native = reading.With("java/io/FileInputStream.readBytes").With("*read");
  CHECK(native.total() / reading.total() > 0.6);
  CHECK((native.LeafShare("*_[k]") > 0.6) == has_perf);
}

TEST_CASE("a confined JVM gets a right profile of syscall-heavy work", "[java]") {
  const Jdk jdk = EachJdk();
  const std::string confinement = GENERATE("deny-perf", "kill-perf", "non-root");
  const TempFolder folder;
  const Words java = jdk.Java({AgentPath(EveryMs(), CopyForAnyone(kLibrary, folder)), "-cp",
                               CopyForAnyone(kClasses, folder), "SteadyLoad", "0.8", "syscalls"});
  const Outcome run = RunWorkload(folder, Words{Workload("confine"), confinement} + java);

  const Stacks worker = Stacks::Read(folder / kCpuFile).With("SteadyLoad.run");
  const double cpu_ms = run.Value("worker_cpu_ms");
  CHECK(worker.With("SteadyLoad.inKernel").total() == AboutCpuMs(cpu_ms / 2));
  CHECK(worker.With("Workload.burnUntil").total() == AboutCpuMs(cpu_ms / 2));
}

TEST_CASE("jstackdepth limits Java stacks", "[java]") {
  const Jdk jdk = EachJdk();
  const Words deep = {"DeepStack", "0.3", "300"};
  const auto other_than = [](int descents) {
    return [=](const Words& frames) {
      return std::count(frames.begin(), frames.end(), "DeepStack.descend") != descents;
    };
  };

  const Stacks whole = RunJava(jdk, "event=cpu", deep).stacks.WithLeaf("Workload.burn");
  CHECK(whole.Share("DeepStack.main;DeepStack.descend") == 1);
  CHECK(whole.Where(other_than(300)).total() == 0);

  const Stacks cut = RunJava(jdk, "jstackdepth=20", deep).stacks.WithLeaf("Workload.burn");
  CHECK(cut.RootShare("[truncated];DeepStack.descend") == 1);
  CHECK(cut.Where(other_than(18)).total() == 0);  // burnUntil and burn are the other two.
}

TEST_CASE("text options shape Java names", "[java]") {
  const Jdk jdk = EachJdk();
  const auto [option, frame] = GENERATE(std::pair("dot", "java.io.FileInputStream.read"),
                                        std::pair("simple", "FileInputStream.read"),
                                        std::pair("sig", "java/io/FileInputStream.read([B)I"));
  CHECK(RunJava(jdk, option, {"SteadyLoad", "0.2", "syscalls"}).stacks.Share(frame) > 0);
}

TEST_CASE("a JVM that unloads classes is unharmed, and they are not misnamed", "[java]") {
  const auto [run, stacks] = RunJava(EachJdk(), "event=cpu", {"ClassChurn", "1000"});
  CHECK(run.Value("unloaded") >= 900);
  // In ClassChurn.left, only generated classes and the recursion are called.
  const Stacks calls = stacks.With("ClassChurn.left");
  const auto is_misnamed = [](const Words& frames) {
    const auto last_left = std::find(frames.rbegin(), frames.rend(), "ClassChurn.left");
    if (last_left == frames.rbegin()) return false;
    const std::string& callee = *std::prev(last_left);
    const bool is_java =
        Matches("*.*", callee) && !Matches("*.so*", callee) && !Matches("*_[k]", callee);
    return is_java && callee != "ClassChurn.right" &&
           !Matches("ClassChurn$Gen*.applyAsLong", callee) &&
           !Matches("*ClassLoader.loadClass", callee);
  };
  INFO("Misnamed: " << calls.Where(is_misnamed).Summary());
  CHECK(calls.Where(is_misnamed).total() == 0);
  CHECK(calls.Share("ClassChurn$Gen*.applyAsLong") + calls.Share("[unloaded]") > 0.5);
}

TEST_CASE("preloaded into java, the library gives Java frames", "[java]") {
  const auto [run, stacks] =
      RunProfiled(Preloaded(EveryMs(), EachJdk().Java({"SteadyLoad", "0.8"})));
  CHECK(stacks.With("SteadyLoad.run;Workload.burnUntil").total() ==
        AboutCpuMs(run.Value("worker_cpu_ms")));
}

TEST_CASE("jcmd attaches, and drives start, status, dump, stop and resume", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  Process jvm(folder, jdk.Java({"Phases", "0.3"}));
  jvm.AwaitOutput("ready");
  // Returns what the library logs in reply.
  const auto command = [&](const std::string& options) {
    const size_t logged = jvm.err().size();
    CHECK_THAT(Run(folder, jdk.Attach(jvm.pid(), options)).out, HasText("return code: 0"));
    return jvm.err().substr(logged);
  };
  const auto work = [&](const std::string& phase) {
    jvm.SendLine(phase);
    jvm.AwaitOutput("finished " + phase);
  };

  CHECK_THAT(command(EveryMs()), HasText("1ms"));
  work("first");
  CHECK_THAT(command("status"), HasText("Profiling is running"));
  command("dump,file=dump.collapsed");
  CHECK(Stacks::Read(folder / "dump.collapsed").With("Phases.first").total() == AboutCpuMs(300));

  command("stop");
  CHECK(Stacks::Read(folder / kCpuFile).With("Phases.first").total() == AboutCpuMs(300));
  CHECK_THAT(command("status"), HasText("Profiler is not active"));
  work("second");

  command("resume");
  work("third");
  const Outcome end = jvm.Finish();
  CHECK(end.status == 0);
  CHECK(end.out.starts_with("ready\nfinished first\nfinished second\nfinished third\nok "));
  const Stacks stacks = Stacks::Read(folder / kCpuFile);
  CHECK(stacks.With("Phases.main;Phases.first").total() == AboutCpuMs(300));
  CHECK(stacks.With("Phases.second").total() == 0);
  CHECK(stacks.With("Phases.main;Phases.third").total() == AboutCpuMs(300));
}

}  // namespace
}  // namespace prof
