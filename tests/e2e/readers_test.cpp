// Other tools' readers against our own totals, on recordings of the example services with every
// engine on. Second tier only: see .ci/readers.sh.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <filesystem>
#include <string>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

constexpr char kJavaService[] = PROF_EXAMPLES "/example-service.jar";
constexpr char kNativeService[] = PROF_EXAMPLES "/example-service";
constexpr char kRecording[] = "all.jfr";

Outcome RunReader(const TempFolder& folder, const Words& arguments) {
  Outcome outcome = Run(
      folder, BuildJdk().Java(Words{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"} + arguments));
  REQUIRE(outcome.status == 0);
  REQUIRE(outcome.err.empty());
  return outcome;
}

// The folder's kRecording, as other tools see it.
class Readers {
 public:
  explicit Readers(const TempFolder& folder)
      : folder_(folder),
        jars_(SecondTierPath("PROF_TEST_READERS")),
        jmc_(RunReader(folder, {"-cp", jars_ + "/*", PROF_JMC_TOTALS, kRecording})),
        grafana_(RunGo(folder, "peer", {"jfr", kRecording})) {}

  double Jmc(const std::string& kind, const std::string& total) const {
    return jmc_.Value(absl::StrCat(kind, ".", total));
  }

  Stacks Convert(const Words& flags) const {
    const Words command = {"-jar", jars_ + "/jfr-converter.jar", "-o", "collapsed"};
    RunReader(folder_, command + flags + Words{kRecording, "converted.txt"});
    return Stacks::Read(folder_ / "converted.txt");
  }

  // The readers count the samples that the file's tallies state, and agree on their weight.
  // Returns the converter's stacks: by weight, or by count where JFR has no field for a weight.
  Stacks CheckKind(const std::string& kind) const {
    INFO(kind);
    CheckCount(kind);
    Stacks counted = Convert({"--" + kind});
    CHECK(counted.total() == Jmc(kind, "written"));
    const bool grafana_knows = kind != "nativelock";
    if (grafana_knows) CHECK(grafana_.Value(kind + ".count") == Jmc(kind, "written"));
    if (kind == "cpu" || kind == "wall") return counted;
    if (grafana_knows) CHECK(grafana_.Value(kind + ".weight") == Jmc(kind, "weight"));
    Stacks weighed = Convert({"--" + kind, "--total"});
    CHECK(weighed.total() == Jmc(kind, "weight"));
    return weighed;
  }

  void CheckCount(const std::string& kind) const {
    INFO(kind);
    CHECK(Jmc(kind, "written") > 0);
    CHECK(Jmc(kind, "count") == Jmc(kind, "written"));
    CHECK(Jmc(kind, "dropped") == 0);
  }

  // By default the converter leaves out the last tenth of the time.
  double LeakedBytes() const {
    return Convert({"--nativemem", "--leak", "--tail", "0", "--total"}).total();
  }

  void CheckEachJdk() const {
    const Words homes = absl::StrSplit(SecondTierPath("PROF_TEST_JDKS"), ':', absl::SkipEmpty());
    for (const std::string& home : homes) {
      INFO(home);
      const Jdk jdk(home);
      CHECK(SummarizeJfr(jdk, folder_ / kRecording).cpu_samples == Jmc("cpu", "written"));
      const JfrFile file(jdk, folder_ / kRecording);
      const auto count = [&](const char* type) {
        return static_cast<double>(file.Events(type).size());
      };
      CHECK(count("jdk.ObjectAllocationInNewTLAB") == Jmc("alloc", "written"));
      CHECK(count("profiler.LiveObject") == Jmc("live", "written"));
      CHECK(count("jdk.JavaMonitorEnter") + count("jdk.ThreadPark") == Jmc("lock", "written"));
      CHECK(count("profiler.Malloc") == Jmc("nativemem", "written"));
      CHECK(count("profiler.NativeLock") == Jmc("nativelock", "written"));
    }
  }

 private:
  const TempFolder& folder_;
  std::string jars_;
  Outcome jmc_;
  Outcome grafana_;
};

// Records for a while, then has the JVM dump that very recording as each of `dumps` says.
void RecordJavaService(const TempFolder& folder, const std::string& options, const Words& dumps) {
  const Jdk jdk = BuildJdk();
  const Process service(
      folder, jdk.Java({AgentPath(absl::StrCat("start,timeout=3s,file=", kRecording, ",", options)),
                        "-jar", kJavaService, "--load", "120"}));
  service.Await("the recording", [&] { return std::filesystem::exists(folder / kRecording); });
  for (const std::string& dump : dumps) {
    REQUIRE_THAT(Run(folder, jdk.Attach(service.pid(), "dump," + dump)).out,
                 HasText("return code: 0"));
  }
}

TEST_CASE("Other readers see our totals for the Java service", "[.][readers]") {
  const TempFolder folder;
  RecordJavaService(folder, "event=cpu+wall+alloc+lock,nativemem=64k,nativelock=1us",
                    {"file=count.folded", "total,file=weight.folded",
                     "holders,total,file=held.folded", "foldidle,file=busy.folded"});
  const auto ours = [&](const std::string& name) {
    return Stacks::Read(folder / (name + ".folded"));
  };
  const Readers readers(folder);

  CHECK(readers.CheckKind("cpu").total() == ours("count.cpu").total());
  CHECK(readers.CheckKind("wall").total() == ours("count.wall").total());
  for (const std::string kind : {"alloc", "lock", "nativemem", "nativelock"}) {
    INFO(kind);
    const Stacks theirs = readers.CheckKind(kind);
    const Stacks weights = ours("weight." + kind);
    CHECK(theirs.total() == weights.total());
    // Stacks and classes have come through too.
    for (const char* frame :
         {"*.concatenateRows*", "*.readRates*", "byte[]*", "java.lang.Object*"}) {
      CHECK(theirs.With(frame).total() == weights.With(frame).total());
    }
  }
  readers.CheckCount("lockholder");
  CHECK(readers.Jmc("lockholder", "weight") == ours("held.lock").total());

  // Folding takes the JVM's resting threads away, but no time, and no wait for the pool.
  const Stacks all = ours("count.wall");
  const Stacks busy = ours("busy.wall");
  CHECK(busy.total() == all.total());
  CHECK(busy.With("*.waitForConnection").total() == all.With("*.waitForConnection").total());
  for (const char* rest : {"*ThreadPoolExecutor.getTask", "*FinalizerThread.run"}) {
    CHECK(busy.With(rest).total() < all.With(rest).total() / 2);
  }
}

TEST_CASE("Other readers see our live objects and leaks for the Java service", "[.][readers]") {
  const TempFolder folder;
  RecordJavaService(folder, "event=cpu+wall+lock,alloc=64k,nativemem=64k,nativelock=1us,live",
                    {"total,file=live.folded"});
  const Readers readers(folder);
  CHECK(readers.CheckKind("live").total() == Stacks::Read(folder / "live.alloc.folded").total());
  const double leaked = Stacks::Read(folder / "live.nativemem.folded").total();
  readers.CheckCount("nativelive");
  CHECK(readers.Jmc("nativelive", "weight") == leaked);
  CHECK(readers.LeakedBytes() == leaked);
  readers.CheckEachJdk();
}

// The recording ends first, while the service still has its memory.
Words NativeService(const std::string& output) {
  return Preloaded("start,event=cpu+wall+lock,alloc=4k,live,timeout=2s," + output,
                   {kNativeService, "--load", "3"});
}

void CheckNativeKinds(const Readers& readers) {
  for (const char* kind : {"cpu", "wall", "nativemem", "nativelock"}) readers.CheckKind(kind);
  for (const char* kind : {"nativefree", "nativelive", "nativelockholder"})
    readers.CheckCount(kind);
}

TEST_CASE("Other readers see our totals and leaks for the native service", "[.][readers]") {
  const TempFolder folder;
  REQUIRE(Run(folder, NativeService(absl::StrCat("file=", kRecording))).status == 0);
  const Readers readers(folder);
  CheckNativeKinds(readers);
  CHECK(readers.LeakedBytes() == readers.Jmc("nativelive", "weight"));
}

TEST_CASE("Other readers accept a file with trace ids and spans", "[.][readers]") {
  const TempFolder folder;
  const std::string options = "start,event=cpu+alloc+wall,interval=1ms,label=zone:eu,file=";
  RunWorkload(folder, BuildJdk().Java({AgentPath(options + kRecording), "Labels"}));
  CHECK(JfrFile(BuildJdk(), folder / kRecording).Events("libprof.Span").size() == 1);
  const Readers readers(folder);
  for (const char* kind : {"cpu", "wall", "alloc"}) {
    CHECK(readers.CheckKind(kind).With("*Labels.inner*").total() > 0);
  }
  readers.CheckEachJdk();
}

TEST_CASE("Other readers accept traced calls, vital signs and episodes", "[.][readers]") {
  const TempFolder folder;
  const std::string stored = PROF_SOURCE_DIR "/tests/output/stored/context.jfr";
  REQUIRE(Run(folder, {kProf, "convert", stored, "-f", kRecording}).status == 0);
  const Readers readers(folder);
  CHECK(readers.CheckKind("cpu").total() == 4);
  CHECK(readers.Convert({"--trace", "--total"}).WithLeaf("*Main.run*;*Main.traced*").total() ==
        6000);
  CHECK(readers.Jmc("trace", "weight") == 6000);
  CHECK(readers.Jmc("pause", "weight") == 800);
  CHECK(readers.Jmc("window", "weight") == 1000);
  CHECK(readers.Jmc("vitals", "weight") == 10 << 20);
  CHECK(readers.Jmc("process", "weight") == 16000);
  const JfrFile file(BuildJdk(), folder / kRecording);
  CHECK_THAT(file.Event("jdk.MethodTrace").fields["method"], HasText("p.Main.traced("));
  CHECK(file.Event("jdk.CPULoad").fields["machineTotal"] == "75.00%");
  CHECK(file.Event("profiler.ProcessSample").fields["cmdLine"] == "db -v");
  CHECK(file.Event("libprof.Trigger").fields["condition"] == "cpu>80%");
}

TEST_CASE("Other readers see our wall samples under nobatch, in several chunks", "[.][readers]") {
  const TempFolder folder;
  const std::string options =
      "start,event=wall,nobatch,clock=monotonic,chunktime=2,timeout=4s,file=";
  const Process idle(folder, Preloaded(options + kRecording, {"sleep", "120"}));
  idle.Await("the recording", [&] { return std::filesystem::exists(folder / kRecording); });
  const double samples = Convert(folder, {"-e", "wall"}, kRecording).total();
  const Readers readers(folder);
  CHECK(samples > 0);
  CHECK(readers.Convert({"--wall"}).With("*nanosleep*").total() ==
        Convert(folder, {"-e", "wall"}, kRecording).With("*nanosleep*").total());
  CHECK(readers.Jmc("cpu", "count") == samples);
  CHECK(JfrFile(BuildJdk(), folder / kRecording).Events(kCpuSample).size() == samples);
}

TEST_CASE("Other readers see our totals in an aggregated file", "[.][readers]") {
  const TempFolder folder;
  const Words redirect = {"sh", "-c", absl::StrCat("exec \"$@\" 2>", kRecording), "sh"};
  REQUIRE(Run(folder, redirect + NativeService("jfr,file=/dev/stderr,log=log")).status == 0);
  CheckNativeKinds(Readers(folder));
}

TEST_CASE("Other readers see our totals in a merged file, with labels", "[.][readers]") {
  const TempFolder folder;
  const std::string stored = PROF_SOURCE_DIR "/tests/output/stored/version-1.jfr";
  WriteFile(folder / "counts.folded", "# wall\nmain;wait 5\n# alloc\nmain;new 7\n");
  REQUIRE(Run(folder, {kProf, "convert", stored, "counts.folded", "-f", kRecording}).status == 0);
  const Readers readers(folder);
  CHECK(readers.Jmc("wall", "count") == 4 + 5);
  // The converter leaves out the four that have no frames.
  CHECK(readers.Convert({"--wall"}).total() == 5);
  CHECK(readers.CheckKind("alloc").total() == 900);
  CHECK(readers.CheckKind("lock").total() == 2 * 90);
  CHECK(readers.CheckKind("live").total() == 700);
  // One of these stands for a billion.
  CHECK(readers.Convert({"--cpu"}).total() == 5);
  CHECK(JfrFile(BuildJdk(), folder / kRecording).Events(kCpuSample).size() == 5);
}

}  // namespace
}  // namespace prof
