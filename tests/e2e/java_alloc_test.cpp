// Allocations on the Java heap: are the bytes true, and is `live` only what is still there?

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <string>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

constexpr double kMiB = 1 << 20;
constexpr char kFile[] = "alloc.collapsed";
constexpr char kRival[] = PROF_WORKLOADS "/librival_agent.so";
constexpr char kService[] = PROF_EXAMPLES "/example-service.jar";
constexpr char kTaken[] = "no alloc profile: another agent is sampling allocations";

// JDK 8 gives one sample for each buffer, and sees them all only with G1. Later releases notice a
// start only at a thread's next buffer.
Words SmallBuffers() { return {"-XX:+UseG1GC", "-XX:TLABSize=32k", "-XX:-ResizeTLAB"}; }

std::string Bytes(const std::string& more) {
  return absl::StrCat("start,total,file=", kFile, ",", more);
}

int ReleaseOf(const Jdk& jdk) {
  const std::string text = Run(TempFolder(), jdk.Java({"-fullversion"})).err;
  const int first = std::stoi(text.substr(text.find('"') + 1));
  return first == 1 ? 8 : first;
}

Profiled RunWithBytes(const Words& command) {
  const TempFolder folder;
  return {RunWorkload(folder, command), Stacks::Read(folder / kFile)};
}

// Four standard errors, for `bytes` sampled every `interval`.
Around AboutBytes(double bytes, double interval) {
  return {bytes, 4 * std::sqrt(bytes * interval)};
}

// The Leak workload, one step at a time.
class LeakingJvm {
 public:
  LeakingJvm(const Jdk& jdk, const Words& flags)
      : jdk_(jdk), process_(folder_, jdk.Java(flags + Words{"-Xms160m", "-Xmx160m", "Leak"})) {
    process_.AwaitOutput("ready");
  }

  const TempFolder& folder() const { return folder_; }
  Process& process() { return process_; }
  Stacks Profile() const { return Stacks::Read(folder_ / kFile); }

  void Do(const Words& steps) {
    for (const std::string& step : steps) process_.SendLine(step);
    steps_ += steps.size();
    process_.AwaitOutput(absl::StrCat("finished ", steps_, "."));
  }
  void Command(const std::string& options) {
    CHECK_THAT(Run(folder_, jdk_.Attach(process_.pid(), options)).out, HasText("return code: 0"));
  }
  bool HasThread(const std::string& name) const {
    const std::string list = absl::StrCat("cat /proc/", process_.pid(), "/task/*/comm");
    return Matches("*" + name + "*", Run(folder_, {"sh", "-c", list}).out);
  }
  bool AdmitsRival() {
    const Words load = {std::to_string(process_.pid()), "JVMTI.agent_load", kRival};
    return Matches("*return code: 0*", Run(folder_, jdk_.Tool("jcmd", load)).out);
  }

 private:
  const Jdk jdk_;
  const TempFolder folder_;
  Process process_;
  size_t steps_ = 0;
};

TEST_CASE("allocated bytes agree with the JVM's own count", "[java]") {
  const Jdk jdk = EachJdk();
  const int release = ReleaseOf(jdk);
  const Words flags = release == 8 ? SmallBuffers() : Words{};
  const auto [outcome, stacks] = RunWithBytes(
      jdk.Java(flags + Words{AgentPath(Bytes("alloc=64k")), "-Xmx128m", "AllocationMix", "700"}));
  double all = 0;
  for (const std::string site : {"small", "medium", "large", "huge"}) {
    CAPTURE(site);
    all += outcome.Value(site);
    // Before 25 the VM itself favours some sizes over others: see docs/java-allocation.md.
    CHECK(stacks.With("AllocationMix." + site).total() ==
          WithinPercent(release >= 25 ? 5 : 50, outcome.Value(site)));
  }
  CHECK(stacks.With("AllocationMix.main").total() == WithinPercent(release >= 25 ? 5 : 15, all));
}

TEST_CASE("tlab: bytes agree with the JVM's own count, and live falls back to JVMTI", "[java]") {
  const Jdk jdk = EachJdk();
  const Words flags = ReleaseOf(jdk) == 8 ? SmallBuffers() : Words{};
  const auto [outcome, stacks] = RunWithBytes(jdk.Java(
      flags + Words{AgentPath(Bytes("alloc=64k,tlab")), "-Xmx128m", "AllocationMix", "300"}));
#ifdef __x86_64__
  CHECK_THAT(outcome.err, !HasText("through JVMTI"));
#endif
  double all = 0;
  for (const std::string site : {"small", "medium", "large", "huge"}) all += outcome.Value(site);
  CHECK(stacks.With("AllocationMix.main").total() == WithinPercent(10, all));
  CHECK(stacks.With("AllocationMix.huge").LeafShare("byte[]") > 0.97);
  if (ReleaseOf(jdk) == 8) return;
  const Profiled live =
      RunWithBytes(jdk.Java({AgentPath(Bytes("live,tlab")), "AllocationMix", "1"}));
  CHECK_THAT(live.outcome.err, HasText("tlab: live follows objects through JVMTI"));
}

TEST_CASE("an allocation's stack is its Java frames under its class", "[java]") {
  const Jdk jdk = EachJdk();
  const std::string way = GENERATE("-Xint", "-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation",
                                   "preloaded", "features=agct");
  CAPTURE(way);
  if (way == "features=agct" && ReleaseOf(jdk) == 8) return;  // Its hooks may not call the VM.
  const Words mix = SmallBuffers() + Words{"-Xbatch", "-Xmx32m", "AllocationMix", "60"};
  Words command = jdk.Java(Words{AgentPath(Bytes("alloc=64k")), way} + mix);
  if (way == "preloaded") command = Preloaded(Bytes("alloc=64k"), jdk.Java(mix));
  if (way == "features=agct") {
    command = jdk.Java(Words{AgentPath(Bytes("alloc=64k," + way))} + mix);
  }
  const Stacks stacks = RunWithBytes(command).stacks;
  for (const auto& [site, type] : {std::pair{"small", "AllocationMix$Node"},
                                   {"medium", "long[]"},
                                   {"large", "java.lang.String[]"},
                                   {"huge", "byte[]"}}) {
    const std::string pattern = absl::StrCat("AllocationMix.main;AllocationMix.", site, ";", type);
    const Stacks at_site = stacks.With(absl::StrCat("AllocationMix.", site));
    CHECK(at_site.WithRoot(pattern).WithLeaf(pattern).total() / at_site.total() > 0.97);
  }
  CHECK(stacks.With("[broken*").total() == 0);
}

TEST_CASE("an allocation on a virtual thread has its whole stack", "[java]") {
  const Jdk jdk = EachJdk();
  if (ReleaseOf(jdk) < 21) return;
  const Stacks stacks =
      RunWithBytes(jdk.Java({AgentPath(Bytes("alloc=256k")), "VirtualAllocation"}))
          .stacks.WithLeaf("VirtualAllocation.allocate;long[]");
  CHECK(stacks.total() == WithinPercent(25, 250 * kMiB));
  const Stacks whole = stacks.Where([](const Words& frames) {
    return std::count(frames.begin(), frames.end(), "VirtualAllocation.descend") == 101;
  });
  CHECK(whole.With("VirtualAllocation.task").total() == stacks.total());
}

TEST_CASE("a planted leak tops live after ten rotations, over heavy garbage", "[java]") {
  const Jdk jdk = EachJdk();
  const std::string collector = GENERATE("G1", "Parallel", "Serial", "Z", "Shenandoah");
  CAPTURE(collector);
  const Words flags = {"-XX:+UnlockExperimentalVMOptions", "-XX:+Use" + collector + "GC"};
  if (ReleaseOf(jdk) == 8 || Run(TempFolder(), jdk.Java(flags + Words{"-version"})).status != 0) {
    return;
  }
  LeakingJvm jvm(
      jdk, flags + Words{AgentPath("start,alloc=32k,live,total,loop=1s,file=out/%n.collapsed")});
  const auto files = [&] { return FilesIn(jvm.folder() / "out").size(); };
  // Only one run waits for all ten, which takes as many seconds.
  const size_t rotations = collector == "G1" ? 10 : 1;
  jvm.Do({"cache", "leak", "leakHuge", "gc", "dropCache", "gc"});
  for (size_t round = 1; round <= 10; ++round) {
    jvm.Do({"leak", "garbage", "garbage"});
    jvm.process().Await("it rotated", [&] { return files() >= std::min(round, rotations); });
  }
  // Generational ZGC clears weak references only in its major collections.
  jvm.Do(collector == "Z" ? Words{"gc", "gc"} : Words{"garbage", "garbage", "garbage", "garbage"});
  const Outcome outcome = jvm.process().Finish();
  REQUIRE(outcome.status == 0);

  const Words paths = FilesIn(jvm.folder() / "out");
  const auto last = std::max_element(paths.begin(), paths.end(), [](auto& a, auto& b) {
    return std::pair(a.size(), a) < std::pair(b.size(), b);
  });
  const Stacks live = Stacks::Read(*last);
  // Before 25 the VM's bias adds to the sampling error.
  const double leaked = outcome.Value("leaked");
  CHECK(live.With("Leak.leak").total() ==
        (ReleaseOf(jdk) >= 25 ? AboutBytes(leaked, 32 << 10) : WithinPercent(35, leaked)));
  CHECK(live.With("Leak.leakHuge").total() == WithinPercent(1, 2 * kMiB));
  CHECK(live.With("Leak.cache").total() == 0);
  // Of a gigabyte, no more than was in use during a collection.
  CHECK(live.With("Leak.garbage").total() < 6 * kMiB);
  CHECK(live.Share("Leak.leak") > 0.5);
}

TEST_CASE("live counts nothing before a collection, and is right after a stop", "[java]") {
  const Jdk jdk = EachJdk();
  LeakingJvm jvm(jdk, {"-XX:+UseSerialGC", "-Xmn120m", "-XX:TLABSize=32k", "-Xcheck:jni"});
  jvm.Command(Bytes("alloc=32k,live"));
  if (ReleaseOf(jdk) == 8) {
    CHECK_THAT(jvm.process().err(), HasText("live needs JDK 11 or later"));
    return;
  }
  jvm.Do({"leakHuge", "garbage"});
  jvm.Command("dump,total,live,file=early.collapsed");
  CHECK(ReadFile(jvm.folder() / "early.collapsed").empty());
  CHECK(jvm.HasThread("prof-live"));
  jvm.Do({"gc", "garbage"});
  jvm.Command("stop");
  CHECK_FALSE(jvm.HasThread("prof-live"));
  CHECK(jvm.Profile().With("Leak.leakHuge").total() == WithinPercent(1, 2 * kMiB));
  CHECK(jvm.Profile().With("Leak.garbage").total() == 0);
  CHECK_FALSE(Matches("*in native method*", jvm.process().Finish().out));
}

TEST_CASE("allocation sampling restarts after attach, and gives the capability back", "[java]") {
  const Jdk jdk = EachJdk();
  LeakingJvm jvm(jdk, SmallBuffers());
  for (int run = 0; run < 2; ++run) {
    jvm.Command(Bytes("alloc=32k"));
    jvm.Do({"garbage"});
    jvm.Command("stop");
    CHECK(jvm.Profile().With("Leak.garbage").total() == WithinPercent(25, 48 * kMiB));
    std::filesystem::remove(jvm.folder() / kFile);
    jvm.Do({"garbage"});
  }
  if (ReleaseOf(jdk) > 8) {
    CHECK(jvm.AdmitsRival());
    jvm.Command("start,event=cpu+alloc,file=both.jfr");
    CHECK_THAT(jvm.process().err(), HasText(kTaken));
  }
  CHECK(jvm.process().Finish().status == 0);
}

TEST_CASE("a JVM may exit while its threads are being sampled", "[java]") {
  const Jdk jdk = EachJdk();
  const Words storm = {AgentPath(Bytes("alloc=16k,live")), "-Xmx32m", "AllocationStorm", "0.5"};
  const double held = RunWithBytes(jdk.Java(storm)).stacks.With("AllocationStorm.hold").total();
  CHECK(held == WithinPercent(35, ReleaseOf(jdk) == 8 ? 0 : 4 * kMiB));
}

TEST_CASE("beside an agent that samples allocations, the other engines run", "[java]") {
  const Jdk jdk = EachJdk();
  if (ReleaseOf(jdk) == 8) return;
  const TempFolder folder;
  const Outcome outcome =
      RunWorkload(folder, jdk.Java({AgentPath("start,event=cpu+alloc,file=x.collapsed"),
                                    absl::StrCat("-agentpath:", kRival), "CpuSplit", "0.2"}));
  CHECK_THAT(outcome.err, HasText(kTaken));
  CHECK(Stacks::Read(folder / "x.cpu.collapsed").With("CpuSplit.main").total() > 0);
}

TEST_CASE("the Java example's report endpoint tops its allocation profile", "[java]") {
  const TempFolder folder;
  const Words service = {AgentPath(Bytes("alloc=128k")), "-jar", kService, "--load", "3"};
  REQUIRE(Run(folder, EachJdk().Java(SmallBuffers() + service)).status == 0);
  // A heading, then the largest stacks.
  const Words lines = absl::StrSplit(Stacks::Read(folder / kFile).Summary(), '\n');
  CHECK_THAT(lines.at(1), HasText("example/Report.concatenateRows"));
}

}  // namespace
}  // namespace prof
