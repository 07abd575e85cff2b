// Recordings that the JDK and async-profiler made: our totals against those of their own tools.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

constexpr char kForeignFile[] = "foreign.jfr";
constexpr char kInNewTlab[] = "jdk.ObjectAllocationInNewTLAB";
constexpr char kOutsideTlab[] = "jdk.ObjectAllocationOutsideTLAB";
constexpr char kAllocationSample[] = "jdk.ObjectAllocationSample";
constexpr char kCpuTimeSample[] = "jdk.CPUTimeSample";

Stacks ConvertForeign(const TempFolder& folder, const Words& flags) {
  const Outcome outcome =
      Run(folder, Words{kProf, "convert", kForeignFile, "-f", "ours.folded"} + flags);
  REQUIRE(outcome.status == 0);
  REQUIRE_THAT(outcome.err, !HasText("warning"));
  return Stacks::Read(folder / "ours.folded");
}

// A second recording starts after a second, which gives the first a second chunk.
void RecordWithJdk(const TempFolder& folder, const Jdk& jdk, const Words& more_events) {
  std::string settings = R"(<?xml version="1.0"?><configuration version="2.0">)";
  const auto enable = [&](const std::string& event, const std::string& name = "stackTrace",
                          const std::string& value = "true") {
    absl::StrAppend(&settings, "<event name='", event, "'><setting name='enabled'>true</setting>",
                    "<setting name='", name, "'>", value, "</setting></event>");
  };
  enable(kCpuSample, "period", "7 ms");
  enable("jdk.NativeMethodSample", "period", "20 ms");
  for (const char* lock : {"jdk.JavaMonitorEnter", "jdk.ThreadPark"}) {
    enable(lock, "threshold", "1 ms");
    enable(lock);
  }
  enable("jdk.ActiveSetting");
  enable("jdk.JVMInformation", "period", "beginChunk");
  for (const std::string& event : more_events) {
    enable(event);
    if (event == kCpuTimeSample) enable(event, "throttle", "10ms");
  }
  WriteFile(folder / "test.jfc", settings + "</configuration>");
  const std::string start = "-XX:StartFlightRecording=settings=" + folder / "test.jfc";
  // JDK 8's recorder can lose every sample in a compiled loop.
  REQUIRE(Run(folder, jdk.Java({"-XX:CompileCommand=exclude,Workload::burn",
                                absl::StrCat(start, ",filename=", kForeignFile),
                                start + ",delay=1s", "RecordedMix", "35"}))
              .status == 0);
}

// From `jfr print --xml`, which unlike its text has exact numbers.
class PrintedEvents {
 public:
  PrintedEvents(const TempFolder& folder, const Jdk& jdk) {
    const Outcome printed = Run(
        folder, Words{"sh", "-c", "exec \"$@\" >events.xml", "sh"} +
                    jdk.Tool("jfr", {"print", "--xml", "--stack-depth", "1", "--events",
                                     "*Sample,*TLAB,JavaMonitorEnter,ThreadPark", kForeignFile}));
    REQUIRE(printed.status == 0);
    const std::string xml = ReadFile(folder / "events.xml");
    for (const absl::string_view event : absl::StrSplit(xml, "<event type=\"")) {
      events_[std::string(event.substr(0, event.find('"')))].emplace_back(event);
    }
  }

  // Of the events that hold `part`.
  double Count(const std::string& type, const std::string& part = "") {
    double count = 0;
    for (const std::string& event : events_[type]) count += event.find(part) != event.npos ? 1 : 0;
    return count;
  }

  // A duration such as PT0.02S counts in nanoseconds.
  double Sum(const std::string& type, const std::string& field, const std::string& part = "") {
    const std::string tag = absl::StrCat("<value name=\"", field, "\">");
    double sum = 0;
    for (const std::string& event : events_[type]) {
      if (event.find(part) == event.npos) continue;
      const std::string value = event.substr(event.find(tag) + tag.size(), 40);
      sum += value.starts_with("PT") ? std::stod(value.substr(2)) * 1e9 : std::stod(value);
    }
    return sum;
  }

 private:
  std::map<std::string, Words> events_;
};

TEST_CASE("Our totals for the JDK's own recording are those of its jfr tool", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  RecordWithJdk(folder, jdk, {kInNewTlab, kOutsideTlab, kAllocationSample});
  PrintedEvents printed(folder, jdk);
  const std::string summary = Run(folder, jdk.Tool("jfr", {"summary", kForeignFile})).out;
  CHECK_THAT(summary, HasText("Chunks: ") && !HasText("Chunks: 1\n"));

  const Stacks cpu = ConvertForeign(folder, {"-e", "cpu"});
  CHECK(cpu.total() == printed.Count(kCpuSample));
  CHECK(cpu.WithLeaf("Workload.burn").total() == printed.Count(kCpuSample, ">burn<"));
  CHECK(cpu.WithRoot("RecordedMix.main").total() > 0);
  CHECK(ConvertForeign(folder, {"-e", "cpu", "--total"}).total() == cpu.total() * 7e6);

  const Stacks bytes = ConvertForeign(folder, {"-e", "alloc", "--total"});
  CHECK(bytes.total() ==
        printed.Sum(kInNewTlab, "tlabSize") + printed.Sum(kOutsideTlab, "allocationSize"));
  CHECK(bytes.WithLeaf("long[]").total() ==
        printed.Sum(kInNewTlab, "tlabSize", ">[J<") +
            printed.Sum(kOutsideTlab, "allocationSize", ">[J<"));
  CHECK(bytes.WithLeaf("RecordedMix.allocate;long[]").total() > 0);

  // The pool's threads have parked to wait for work too, which is not contention.
  CHECK(printed.Count("jdk.ThreadPark", "ConditionObject") > 0);
  const Stacks waits = ConvertForeign(folder, {"-e", "lock", "--total"});
  const double due = printed.Sum("jdk.JavaMonitorEnter", "duration") +
                     printed.Sum("jdk.ThreadPark", "duration", "Reentrant");
  // Each tool rounds ticks to nanoseconds in its own way.
  CHECK(std::abs(waits.total() - due) <
        2 * (printed.Count("jdk.JavaMonitorEnter") + printed.Count("jdk.ThreadPark")));
  CHECK(waits.With("RecordedMix.enterMonitor;java.lang.Object").total() > 0);
  CHECK(waits.With("RecordedMix.takeLock").total() > 0);

  if (printed.Count(kAllocationSample) == 0) return;  // Before JDK 16.
  RecordWithJdk(folder, jdk, {kAllocationSample, kCpuTimeSample});
  PrintedEvents newer(folder, jdk);
  CHECK(ConvertForeign(folder, {"-e", "alloc", "--total"}).total() ==
        newer.Sum(kAllocationSample, "weight"));
  const bool has_cpu_time = summary.find(kCpuTimeSample) != summary.npos;
  const Stacks time = ConvertForeign(folder, {"-e", "cpu"});
  CHECK(time.total() - time.With("[dropped]").total() ==
        newer.Count(has_cpu_time ? kCpuTimeSample : kCpuSample));
}

// Checks each kind's count and, where the converter gives one, its weight.
void CheckAsyncProfiler(const std::string& options, const Words& kinds,
                        const Words& program = {"RecordedMix", "20"}) {
  const std::string jars = SecondTierPath("PROF_TEST_READERS");
  const TempFolder folder;
  const Jdk jdk = BuildJdk();
  const std::string library = "linux-x64/libasyncProfiler.so";
  REQUIRE(Run(folder, jdk.Tool("jar", {"xf", absl::StrCat(jars, "/async-profiler.jar"), library}))
              .status == 0);
  const std::string agent =
      AgentPath(absl::StrCat("start,file=", kForeignFile, ",", options), folder / library);
  Process jvm(folder, jdk.Java(Words{agent} + program));
  if (program[0] == "NativeLocks") jvm.SendLine("first");
  REQUIRE(jvm.Finish().status == 0);

  for (const std::string& kind : kinds) {
    for (const Words& amount : {Words{}, Words{"--total"}}) {
      if (!amount.empty() && (kind == "cpu" || kind == "wall")) continue;
      INFO(kind << " " << amount.size());
      const Words converter = {"-XX:TieredStopAtLevel=1", "-jar",
                               absl::StrCat(jars, "/jfr-converter.jar"), "--" + kind};
      REQUIRE(Run(folder, jdk.Java(converter + amount + Words{kForeignFile, "theirs.collapsed"}))
                  .status == 0);
      const Stacks theirs = Stacks::Read(folder / "theirs.collapsed");
      const Stacks ours = ConvertForeign(folder, Words{"-e", kind} + amount);
      // Its waits are in ticks, which it converts after adding them up.
      const double rounding = amount.empty() || !kind.ends_with("lock") ? 0 : 1e-4 * theirs.total();
      CHECK(theirs.total() > 0);
      CHECK(std::abs(ours.total() - theirs.total()) <= rounding);
      for (const char* frame : {"RecordedMix.main*", "RecordedMix.takeLock*", "long[]*"}) {
        CHECK(std::abs(ours.With(frame).total() - theirs.With(frame).total()) <= rounding);
      }
    }
  }
}

TEST_CASE("Our totals for async-profiler's recording are those of its converter", "[.][readers]") {
  CheckAsyncProfiler("event=itimer,wall=20ms,alloc=64k,lock=1ms,nativemem=16k",
                     {"cpu", "wall", "alloc", "lock", "nativemem"});
  CheckAsyncProfiler("nativelock=1us", {"nativelock"},
                     {"NativeLocks", PROF_WORKLOADS "/libjni_locks.so"});
  CheckAsyncProfiler("event=wall,nobatch,alloc=64k,live", {"wall", "live"});
}

}  // namespace
}  // namespace prof
