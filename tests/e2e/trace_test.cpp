// `trace` and `event=pkg.Class.method`, and the class rewriter before the JVM's verifier.

#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

constexpr char kClassAgent[] = "-Dclass.agent=" PROF_WORKLOADS "/libclass_agent.so";
constexpr double kStormCalls = 1'000'000;

Words TracedCalls(const Jdk& jdk, const Words& flags, const Words& steps) {
  return jdk.Java(Words{"-XX:+UseSerialGC", kClassAgent} + flags + Words{"TracedCalls"} + steps);
}

Outcome TraceFromStart(const Jdk& jdk, const TempFolder& folder, const std::string& options,
                       const Words& steps, const Words& flags = {"-XX:TieredStopAtLevel=1"}) {
  return RunWorkload(
      folder, TracedCalls(jdk, flags + Words{AgentPath("start,file=out.jfr," + options)}, steps));
}

// A JVM that takes steps when it is told to.
class SteppedJvm {
 public:
  SteppedJvm(const Jdk& jdk, const TempFolder& folder,
             const Words& flags = {"-XX:TieredStopAtLevel=1"})
      : folder_(folder), process_(folder, TracedCalls(jdk, flags, {})) {
    process_.AwaitOutput("ready");
  }

  void Take(const std::string& step) {
    process_.SendLine(step);
    process_.AwaitOutput("finished " + std::to_string(++steps_) + "\n");
  }
  Outcome TryProf(const Words& words) const {
    return Run(folder_, Words{kProf} + words + Words{std::to_string(process_.pid())});
  }
  // Gives all messages so far.
  std::string Prof(const Words& words) const {
    const Outcome outcome = TryProf(words);
    REQUIRE(outcome.status == 0);
    return outcome.err + process_.err();
  }
  const Process& process() const { return process_; }
  Outcome Finish() {
    Outcome outcome = process_.Finish();
    REQUIRE(outcome.status == 0);
    return outcome;
  }

 private:
  const TempFolder& folder_;
  Process process_;
  int steps_ = 0;
};

// The text after each "`name`": in what the JDK's reader prints for a kind of event.
Words JsonValues(const std::string& json, const std::string& name) {
  Words values = absl::StrSplit(json, "\"" + name + "\": ");
  values.erase(values.begin());
  for (std::string& value : values) {
    value.resize(value.find_first_of(",\n"));
    std::erase(value, '"');
  }
  return values;
}

std::string JsonOf(const Jdk& jdk, const TempFolder& folder, const std::string& type) {
  const Outcome printed = Run(folder, Words{"sh", "-c", "\"$@\" >out.json", "sh"} +
                                          jdk.Tool("jfr", {"print", "--json", "--stack-depth", "1",
                                                           "--events", type, "out.jfr"}));
  REQUIRE(printed.status == 0);
  return ReadFile(folder / "out.json");
}

// Each call must lie between the workload's own two readings.
void CheckDelays(const Jdk& jdk, const TempFolder& folder) {
  const std::string json = JsonOf(jdk, folder, "jdk.MethodTrace");
  const Words threads = JsonValues(json, "javaName");
  const Words starts = JsonValues(json, "startTime");
  const Words durations = JsonValues(json, "duration");
  REQUIRE(threads.size() == 400);
  REQUIRE(durations.size() == 400);
  std::map<std::string, std::map<std::string, double>> recorded;
  for (size_t i = 0; i < threads.size(); ++i) {
    // Without its zone, a time with fewer digits sorts as it should.
    const std::string start = starts[i].substr(0, starts[i].find_first_of("Z+-", 11));
    recorded[threads[i]][start] = std::stod(durations[i].substr(2)) * 1e9;
  }
  std::istringstream truth(ReadFile(folder / "calls.txt"));
  std::string thread;
  for (double inside = 0, outside = 0; truth >> thread >> inside >> outside;) {
    REQUIRE_FALSE(recorded[thread].empty());
    const double nanos = recorded[thread].extract(recorded[thread].begin()).mapped();
    REQUIRE(nanos >= inside - 0.5);
    REQUIRE(nanos <= outside + 0.5);
  }
  CHECK(std::ranges::all_of(recorded, [](const auto& calls) { return calls.second.empty(); }));

  const Stacks stacks = Convert(folder, {"--ann"});
  const double interpreted = stacks.WithLeaf("TracedCalls.callWork*;TracedCalls.work_[0]").total();
  const double compiled = stacks.WithLeaf("TracedCalls.callWork*;TracedCalls.work_[j]").total();
  CHECK(interpreted > 0);
  CHECK(compiled > 0);
  CHECK(interpreted + compiled == 400);
}

// The optimising compiler takes work() early on, with the probes inlined.
Words CompileWork() {
  return {"-Xbatch",
          "-XX:-TieredCompilation",
          "-XX:CompileThreshold=100",
          "-XX:CompileCommand=quiet",
          "-XX:CompileCommand=compileonly,TracedCalls::work",
          "-XX:CompileCommand=compileonly,*Probe::e*"};
}

TEST_CASE("trace records each call with its duration, from the JVM's start", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  const Outcome run =
      TraceFromStart(jdk, folder, "trace=TracedCalls.work", {"delays"}, CompileWork());
  CHECK_THAT(run.err, HasText("may still match") && !HasText("warning"));
  CheckDelays(jdk, folder);
}

TEST_CASE("prof top gives a traced method's exact count, and its percentiles") {
  const TempFolder folder;
  const Outcome run = TraceFromStart(BuildJdk(), folder, "trace=TracedCalls.work", {"delays"});
  const std::string top = Run(folder, {kProf, "top", "out.jfr", "--json"}).out;
  const auto figure = [&](const std::string& key) {
    const std::string label = "\"" + key + "\":";
    return std::stod(top.substr(top.find(label, top.find("\"methods\"")) + label.size()));
  };
  CHECK(figure("calls") == run.Value("calls"));
  for (const std::string name : {"p50", "p99", "max"}) {
    CAPTURE(name);
    const double error = name == "max" ? 0 : 1.0 / 128;
    CHECK(figure(name + "_ns") >= run.Value(name + "_inside_ns") * (1 - error));
    CHECK(figure(name + "_ns") <= run.Value(name + "_outside_ns") * (1 + error));
  }
}

TEST_CASE("trace records each call with its duration, after attach", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  SteppedJvm jvm(jdk, folder, CompileWork());
  jvm.Take("delays");
  jvm.Prof({"start", "--trace", "TracedCalls.work(J[JI)J"});
  jvm.Take("delays");
  CHECK_THAT(jvm.Prof({"stop", "-f", "out.jfr"}), !HasText("warning:"));
  jvm.Finish();
  CheckDelays(jdk, folder);
}

TEST_CASE("trace leaves out calls below each method's own threshold", "[java]") {
  const TempFolder folder;
  const Jdk jdk = EachJdk();
  RunWorkload(folder,
              Preloaded("start,file=out.jfr,trace=Traced*.w*k:5ms,trace=TracedCalls.hot:1h",
                        TracedCalls(jdk, {"-XX:TieredStopAtLevel=1"}, {"delays", "storm"})));
  double least = 0;
  double most = 0;
  std::istringstream truth(ReadFile(folder / "calls.txt"));
  std::string thread;
  for (double inside = 0, outside = 0; truth >> thread >> inside >> outside;) {
    least += inside >= 5e6 ? 1 : 0;
    most += outside >= 5e6 ? 1 : 0;
  }
  const Stacks stacks = Convert(folder, {});
  CHECK(stacks.LeafShare("TracedCalls.work") == 1);
  CHECK(stacks.total() >= least);
  CHECK(stacks.total() <= most);
}

TEST_CASE("trace reaches any loader, module, constructor and thread", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  const bool has_virtual_threads = jdk.version() >= 21;
  const Outcome run = TraceFromStart(
      jdk, folder,
      "trace=*$Guest.visit,trace=*$Guest.compareTo,trace=TracedCalls$Child.<init>,"
      "trace=TracedCalls.guarded,trace=java.util.Bit*.flip(I),trace=java/sql/Date.setTime,"
      "trace=TracedCalls.descend:1h,trace=TracedCalls.nap,"
      // What we call ourselves, and what runs while a virtual thread is mounted.
      "trace=java.lang.Class.forName,trace=java.lang.ClassLoader.loadClass,trace=java.lang.*Thread."
      "*",
      has_virtual_threads ? Words{"corners", "virtual"} : Words{"corners"},
      {"-XX:TieredStopAtLevel=1", "-Xverify:all", "-Xss300k"});
  CHECK_THAT(run.err, HasText("TracedCalls$Guest is left alone: its class loader hides"));
  const Stacks stacks = Convert(folder, {});
  CHECK(stacks.WithLeaf("TracedCalls$Guest.visit").total() == 3);
  CHECK(stacks.WithLeaf("TracedCalls$Guest.compareTo").total() == 5);
  CHECK(stacks.WithLeaf("TracedCalls.corners;TracedCalls$Child.<init>").total() == 9);
  CHECK(stacks.WithLeaf("TracedCalls.corners;TracedCalls.guarded").total() == 2);
  CHECK(stacks.WithLeaf("TracedCalls.corners;java/util/BitSet.flip").total() == 7);
  CHECK(stacks.WithLeaf("TracedCalls.corners;java/sql/Date.setTime").total() == 11);
  CHECK(stacks.WithLeaf("java/lang/ClassLoader.loadClass").total() > 0);
  CHECK(stacks.With("*LibprofProbe*").total() == 0);
  CHECK(stacks.With("java/lang/VirtualThread.run").WithLeaf("TracedCalls.nap").total() ==
        (has_virtual_threads ? 50 : 0));
}

TEST_CASE("stop restores the code, and frames of old code record nothing", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  SteppedJvm jvm(jdk, folder);
  jvm.Take("measure original");
  jvm.Prof({"start", "--trace", "TracedCalls.ho*", "--loop", "1s", "-f", "windows/%n.jfr"});
  jvm.Take("measure traced");
  jvm.Take("hold");
  jvm.process().Await("a rotation", [&] {
    return std::ranges::any_of(FilesIn(folder / "windows"),
                               [](const std::string& path) { return path.ends_with(".jfr"); });
  });
  jvm.Take("measure rotated");
  jvm.Prof({"stop"});
  jvm.Take("measure restored");

  // Both kinds of probe at once, and another agent's change on top.
  jvm.Prof({"start", "--trace", "TracedCalls.hold", "-e", "TracedCalls.ho*", "-i", "1000"});
  jvm.Take("release");
  jvm.Take("retransform");
  jvm.Take("storm");
  jvm.Take("hold");
  jvm.Take("release");
  jvm.Take("hold");
  jvm.Prof({"stop", "-f", "out.jfr"});
  jvm.Take("release");
  jvm.Take("measure last");

  const Outcome run = jvm.Finish();
  CHECK(run.Value("traced_code") != run.Value("original_code"));
  CHECK(run.Value("restored_code") == run.Value("original_code"));
  CHECK(run.Value("last_code") == run.Value("original_code"));
  CHECK(run.Value("rotated_redefinitions") == run.Value("traced_redefinitions"));
  CHECK(run.Value("error") == 0);
  CHECK(Convert(folder, {"-e", "trace"}).WithLeaf("TracedCalls.hold").total() == 1);
  const Stacks counted = Convert(folder, {"-e", "counter", "--total"});
  CHECK(counted.WithLeaf("TracedCalls.callHot;TracedCalls.hot").total() == kStormCalls);
  CHECK(counted.total() == kStormCalls);
}

TEST_CASE("calls just before a stop keep their names", "[java]") {
  const TempFolder folder;
  TraceFromStart(EachJdk(), folder,
                 "trace=TracedCalls$Version.name,trace=libprof.Agent.isPresentNow", {"stop"});
  const Stacks stacks = Convert(folder, {});
  CHECK(stacks.WithLeaf("TracedCalls.take;TracedCalls$Version.name").total() == 10);
  CHECK(stacks.WithLeaf("libprof/Agent.isPresentNow").total() == 2);
}

TEST_CASE("neither stop nor start undoes another agent's redefinition", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  SteppedJvm jvm(jdk, folder);
  jvm.Prof({"start", "--trace", "TracedCalls$Version.name"});
  for (const char* step : {"version", "redefine", "version"}) jvm.Take(step);
  const std::string said = jvm.Prof({"stop", "-f", "out.jfr"});
  jvm.Take("version");
  jvm.Prof({"start", "--trace", "TracedCalls$Version.name"});
  jvm.Take("version");
  CHECK_THAT(jvm.Finish().out, HasText("first error=0 later later later"));
  CHECK(Convert(folder, {}).total() == 2);
  CHECK((said.find("another agent has redefined it") != said.npos) == (jdk.version() < 21));
}

TEST_CASE("calls that come faster than the buffer drains count as dropped") {
  const Jdk jdk = BuildJdk();
  const TempFolder folder;
  TraceFromStart(jdk, folder, "trace=TracedCalls.hot,memlimit=16m", {"storm"});
  const std::string json = JsonOf(jdk, folder, "libprof.Tally");
  const auto sum = [&](const std::string& field) {
    double total = 0;
    for (const std::string& value : JsonValues(json, field)) total += std::stod(value);
    return total;
  };
  CHECK(sum("taken") == kStormCalls);
  const Stacks stacks = Convert(folder, {});
  CHECK(stacks.total() == kStormCalls);
  CHECK(stacks.WithLeaf("TracedCalls.callHot;TracedCalls.hot").total() + sum("dropped") ==
        kStormCalls);
}

TEST_CASE("trace takes stacks from the JVM where the own walker is not in use") {
  const TempFolder folder;
  TraceFromStart(BuildJdk(), folder, "trace=TracedCalls.guarded,features=agct", {"corners"});
  CHECK(Convert(folder, {}).WithLeaf("TracedCalls.corners;TracedCalls.guarded").total() == 2);
}

TEST_CASE("trace says what it cannot find or change, and refuses too much", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  SteppedJvm jvm(jdk, folder);
  const Outcome refused = jvm.TryProf({"start", "--trace", "java.*.*"});
  CHECK(refused.status != 0);
  CHECK_THAT(refused.err, HasText("more than 2000 methods match"));

  const std::map<std::string, std::string> messages = {
      {"TracedCalls.wrok", "matches no loaded method (did you mean TracedCalls.work?); it may"},
      {"TracedCalls.hot(J)", "did you mean TracedCalls.hot(I)I?"},
      {"HashMap.put", "did you mean java.util.HashMap.put?"},
      {"java.util.HashMap", "did you mean java.util.HashMap.*?"},
      {"java.util.concurrent.*", "did you mean java.util.concurrent.*.*?"},
      {"java.util.Map.Entry.getKey", "did you mean java.util.Map$Entry.getKey?"},
      {"java.util.LinkedHashMap.put", "did you mean java.util.HashMap.put?"},
      {"TracedCalls$Guest.visti", "declares no such method (did you mean TracedCalls$Guest.visit"},
      {"no.Such.thing", "trace=no.Such.thing never matched a method"},
      {"java.lang.System.nanoTime", "nanoTime()J is left alone: it is native"},
      {"java.util.List.size", "size()I is left alone: it is abstract"},
      {"java.lang.Math.sqrt", "sqrt(D)D is left alone: compiled code has the JVM's own version"},
      {"java.lang.Object.finalize", "finalize()V is left alone: it is empty"},
      {"TracedCalls$$Lambda*.run", "is left alone: it is a hidden class"},
  };
  Words start = {"start"};
  for (const auto& [pattern, message] : messages) start = start + Words{"--trace", pattern};
  jvm.Take("hold");
  jvm.Take("release");
  std::string said = jvm.Prof(start);
  jvm.Take("corners");
  said += jvm.Prof({"stop", "-f", "out.jfr"});
  for (const auto& [pattern, message] : messages) CHECK_THAT(said, HasText(message));
  jvm.Finish();
}

TEST_CASE("trace adds no more classes once those loaded later have reached the limit") {
  const TempFolder folder;
  const Outcome run = TraceFromStart(BuildJdk(), folder, "trace=TracedCalls$G*.visit", {"crowd"});
  CHECK_THAT(run.err, HasText("the limit of 2000 methods is reached"));
  CHECK(Convert(folder, {}).total() == 2000);
}

TEST_CASE("every method of the JDK's base passes the verifier once it is rewritten", "[java]") {
  const Jdk jdk = EachJdk();
  const Outcome run = Run(TempFolder(), jdk.Java({"-Xverify:all", "-XX:TieredStopAtLevel=1",
                                                  "-XX:+UseSerialGC", kClassAgent, "RewriteAll"}));
  REQUIRE(run.status == 0);
  CHECK_THAT(run.out, HasText("ok classes="));
  CHECK(run.Value("classes") > (jdk.version() == 8 ? 15'000 : 6000));
  // Continuation is loaded before any agent starts, and the JVM lets none change it afterwards.
  CHECK(run.Value("verified") == run.Value("classes") - (jdk.version() >= 21 ? 1 : 0));
  CHECK(run.Value("methods") > 7 * run.Value("classes"));
  CHECK(run.Value("refused") == 0);
  CHECK(run.Value("timed") > 0);
  CHECK(run.Value("counted") > run.Value("classes"));
  // Two kinds of flaw, each in a class that is being loaded and in one of the JDK's.
  CHECK(run.Value("caught") == 4);
}

}  // namespace
}  // namespace prof
