// Java stacks against ground truth: a known call graph, and the JVM's own walker.

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

namespace fs = std::filesystem;

Words CallGraph(const std::string& seconds) {
  return {"-XX:+IgnoreUnrecognizedVMOptions", "--enable-native-access=ALL-UNNAMED", "CallGraph",
          seconds, Workload("libcall_back.so")};
}

Profiled RunJava(const Jdk& jdk, const std::string& options, Words arguments) {
  if (jdk.version() < 17) std::erase(arguments, "--enable-native-access=ALL-UNNAMED");
  return RunProfiled(jdk.Java(Words{AgentPath(EveryMs(options))} + arguments));
}

// The steps must be those of one tower, from the first and with none left out, below
// CallGraph.main.
bool IsImpossible(const Words& frames) {
  if (Matches("[broken*", frames.front()) || std::ranges::count(frames, "[unloaded]") > 0)
    return false;
  std::string tower;
  int step = 0;
  for (const std::string& frame : frames) {
    if (!Matches("CallGraph$Tower*.step*", frame)) continue;
    if (step == 0) tower = frame.substr(0, frame.find('.'));
    if (frame != absl::StrCat(tower, ".step", ++step)) return true;
  }
  const auto main = std::ranges::find(frames, "CallGraph.main");
  return step > 0 &&
         (main == frames.end() || main[1] != "CallGraph.climb" || main[2] != tower + ".step1");
}

// `share` of the samples, and four standard errors.
double AtMost(double share, const Stacks& stacks) {
  const double gap = PerfIsHarmless() ? 1 : SignalGapMs(1);
  const double expected = share * stacks.total() / gap;
  return (expected + 4 * std::sqrt(expected) + 1) * SignalGapMs(1);
}

void CheckCallGraph(const Stacks& stacks, double cpu_ms) {
  INFO("Impossible: " << stacks.Where(IsImpossible).Summary());
  INFO("Broken: " << stacks.WithRoot("[broken*").Summary());
  CHECK(stacks.Where(IsImpossible).total() == 0);
  CHECK(stacks.WithRoot("[broken*").total() <= AtMost(0.001, stacks));
  CHECK(stacks.With("CallGraph.climb").total() > 0.6 * cpu_ms);
  CHECK(stacks.With("CallGraph.callBack;CallGraph$Tower*.step5").total() +
            stacks.With("Java_CallGraph_callBack").total() >
        0);
}

TEST_CASE("no impossible call appears, under any collector or compiler", "[java]") {
  const Jdk jdk = EachJdk();
  const auto [since, flags] =
      GENERATE(std::pair(8, Words{"-XX:+UseSerialGC", "-Xint"}),
               std::pair(8, Words{"-XX:+UseParallelGC", "-XX:TieredStopAtLevel=1", "-Xshare:off"}),
               std::pair(8, Words{"-XX:+UseG1GC", "-XX:+UseCompactObjectHeaders"}),
               std::pair(11, Words{"-XX:+UseZGC"}), std::pair(17, Words{"-XX:+UseShenandoahGC"}));
  if (jdk.version() < since) return;
  const Words unlock = {"-XX:+UnlockExperimentalVMOptions", "-Xmx256m"};
  CheckCallGraph(RunJava(jdk, "event=cpu", unlock + flags + CallGraph("0.5")).stacks, 500);
}

TEST_CASE("a stripped libjvm gives the same Java stacks", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  // The launcher and the VM find the rest by their own real paths.
  Run(folder, {"cp", "-RLs", jdk.home(), "jdk"});
  for (const auto& entry : fs::recursive_directory_iterator(folder / "jdk")) {
    const fs::path& path = entry.path();
    if (!entry.is_symlink() || (path.filename() != "java" && path.filename() != "libjvm.so"))
      continue;
    const fs::path original = fs::canonical(path);
    fs::remove(path);
    REQUIRE(Run(folder, {"objcopy", "--strip-all", "--remove-section=.gnu_debug*",
                         "--remove-section=.note.gnu.build-id", original, path})
                .status == 0);
  }
  const Stacks stacks = RunJava(Jdk(folder / "jdk"), "event=cpu", CallGraph("0.4")).stacks;
  CheckCallGraph(stacks, 400);
  CHECK(stacks.Share("libjvm.so+0x*") > 0);
}

TEST_CASE("no impossible call appears after a late attach", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  const Process jvm(folder, jdk.Java({"CallGraph", "100", Workload("libcall_back.so")}));
  jvm.Await("it ran Java code", [&] {
    return absl::StrContains(ReadFile(absl::StrCat("/proc/", jvm.pid(), "/maps")), "libcall_back");
  });
  REQUIRE(Run(folder, {kProf, "-d", "1", "-i", "1ms", "-f", kCpuFile, absl::StrCat(jvm.pid())})
              .status == 0);
  CheckCallGraph(Stacks::Read(folder / kCpuFile), 100);
}

TEST_CASE("cstack=vmx shows the native frames between and below Java's", "[java]") {
  const Stacks stacks = RunJava(EachJdk(), "cstack=vmx", CallGraph("0.5")).stacks;
  CheckCallGraph(stacks, 500);
  const Stacks climbing = stacks.With("CallGraph.climb");
  CHECK(climbing.Where([](const Words& frames) { return IsNativeRoot(frames.front()); }).total() ==
        climbing.total());
  const Stacks called_back = climbing.With("CallGraph.callBack").With("CallGraph$Tower*.step5");
  CHECK(called_back.Share("CallGraph.callBack;Java_CallGraph_callBack") == 1);
}

TEST_CASE("the features vtable, comptask and pcaddr add their frames", "[java]") {
  const std::string headers =
      GENERATE("-XX:-UseCompressedClassPointers", "-XX:+UseCompactObjectHeaders");
  const Stacks stacks =
      RunJava(EachJdk(), "features=vtable+comptask+pcaddr",
              Words{headers, "-XX:-PrintWarnings", "-Xshare:off"} + CallGraph("0.8"))
          .stacks;
  CHECK(stacks.LeafShare("0x*") + stacks.Share("[unsampled*") == 1);
  const Stacks dispatching = stacks.With("CallGraph.climb;*table *;CallGraph$Tower*;0x*");
  CHECK(dispatching.total() > 0);
  CHECK(dispatching.total() == stacks.With("CallGraph.climb;*table *;*;0x*").total());
  const Stacks compiling =
      stacks.Where([](const Words& frames) { return IsNativeRoot(frames.front()); });
  CHECK(compiling.With("CallGraph$Tower*.step*").total() > 0);
  const Stacks named =
      stacks.With("CompileBroker::invoke_compiler_on_method").With("CallGraph$Tower*");
  CHECK(named.With("CompileBroker::invoke_compiler_on_method;CallGraph$Tower*").total() ==
        named.total());
}

// The Java frames in each half of a stack from features=crosscheck, with `ann`.
std::pair<Words, Words> BothWalks(const Words& frames) {
  std::pair<Words, Words> walks;
  Words* walk = &walks.first;
  for (const std::string& frame : frames) {
    if (frame == "[crosscheck]") walk = &walks.second;
    if (Matches("*_[*]", frame) && !Matches("*_[k]", frame))
      walk->push_back(frame.substr(0, frame.size() - 4));
  }
  return walks;
}

TEST_CASE("javac's stacks are whole, and agree with AsyncGetCallTrace on the same signal",
          "[java]") {
  const Stacks stacks =
      RunJava(EachJdk(), "features=crosscheck,ann,norm", {"Compile", "1.5"}).stacks;
  INFO("Broken: " << stacks.WithRoot("[broken*").Summary());
  CHECK(stacks.WithRoot("[broken*").total() <= AtMost(0.001, stacks));

  const Stacks both = stacks.With("[crosscheck]").With("Compile.main*");
  // It gives up on a frame that is being built or taken down, and skips it.
  const Stacks differing = both.Where([](const Words& frames) {
    const auto [own, theirs] = BothWalks(frames);
    const auto [left, right] = std::ranges::mismatch(own, theirs);
    return left != own.end() && right != theirs.end();
  });
  const Stacks same = both.Where([](const Words& frames) {
    const auto [own, theirs] = BothWalks(frames);
    return own == theirs;
  });
  std::printf("compared %.0f, the same %.0f, differing %.0f\n", both.total(), same.total(),
              differing.total());
  INFO("Differing: " << differing.Summary());
  CHECK(both.total() > 500);
  CHECK(differing.total() <= AtMost(0.005, both));
  CHECK(same.total() > 0.9 * both.total());
}

TEST_CASE("methods of unloaded classes keep their names", "[java]") {
  const Stacks stacks = RunJava(EachJdk(), "event=cpu", {"ClassChurn", "2500"}).stacks;
  CHECK(stacks.Share("ClassChurn$Gen*.applyAsLong") > 0.1);
  CHECK(stacks.With("[unloaded]").total() <= AtMost(0.01, stacks));
}

TEST_CASE("methods of redefined classes keep their names", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  WriteFile(folder / "manifest", "Premain-Class: Redefine\nCan-Redefine-Classes: true\n");
  REQUIRE(Run(folder, jdk.Tool("jar", {"cfm", "agent.jar", "manifest", "manifest"})).status == 0);
  const auto [run, stacks] =
      RunJava(jdk, "event=cpu", {"-javaagent:" + folder / "agent.jar", "Redefine", "0.6"});
  CHECK(run.Value("versions") >= 5);
  const Stacks worker = stacks.With("Redefine.lambda$main$0");
  CHECK(worker.Share("Redefine$Target.outer;Redefine$Target.inner") > 0.8);
  CHECK(worker.With("[unloaded]").total() <= AtMost(0.01, worker));
}

TEST_CASE("a foreign upcall's stack goes on through its native caller", "[java]") {
  const Jdk jdk = EachJdk();
  if (jdk.version() < 21) return;
  const std::string program = PROF_SOURCE_DIR "/tests/workloads/foreign/Upcall.java";
  const Words source = {"--enable-preview", "--source", absl::StrCat(jdk.version()),
                        "--enable-native-access=ALL-UNNAMED", program};
  const Stacks stacks = RunJava(jdk, "cstack=vmx", source).stacks;
  const Stacks comparing = stacks.With("Upcall.compare");
  CHECK(comparing.total() > 50);
  CHECK(comparing.With("Upcall.main;Upcall.sort").Share("qsort*") == 1);
  CHECK(comparing.Share("Upcall.main;Upcall.sort") == 1);
  INFO("Broken: " << stacks.WithRoot("[broken*").Summary());
  CHECK(stacks.WithRoot("[broken*").total() <= AtMost(0.001, stacks));
}

// The agent changes the version that the VM reports, and may spoil an offset, before we look.
TEST_CASE("on a release that it does not know, the walker is on trial") {
  const auto run_with = [](const std::string& disguise) {
    return RunProfiled(BuildJdk().Java({"-agentpath:" + Workload("libdisguise.so") + "=" + disguise,
                                        AgentPath(EveryMs()), "CpuSplit", "0.9"}));
  };
  const auto [disguise, message] = GENERATE(
      std::pair("", "on trial"), std::pair("lose", "does not describe JavaCallWrapper::_anchor"),
      std::pair("spoil", "of its stacks were broken"));
  const auto [run, stacks] = run_with(disguise);
  CHECK_THAT(run.err, HasText(message));
  CHECK(absl::StrContains(run.err, "AsyncGetCallTrace") == (*disguise != '\0'));
  CHECK(stacks.WithRoot("CpuSplit.main;CpuSplit.twenty").LeafShare("Workload.burn") > 0.5);
}

}  // namespace
}  // namespace prof
