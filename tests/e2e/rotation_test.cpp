// Rotating files: that they appear whole, add up to the truth, and say what they are.

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <ctime>

#include "tests/e2e/harness/harness.h"
#include "tests/e2e/harness/redis.h"

namespace prof {
namespace {

// Counts the samples in JFR files with both `jfr summary` and `jfr print`, which must agree.
double CountSamples(const Jdk& jdk, const Words& paths) {
  double samples = 0;
  for (const std::string& path : paths) {
    const double count = SummarizeJfr(jdk, path).cpu_samples;
    CHECK(static_cast<double>(JfrFile(jdk, path).Events(kCpuSample).size()) == count);
    samples += count;
  }
  return samples;
}

// Files under the default pattern. One under any other name, such as a temporary one, is left out.
Words DefaultFiles(const TempFolder& folder, const std::string& program, pid_t pid) {
  Words paths = FilesIn(folder / "profiles");
  const std::string pattern = absl::StrCat("*/profiles/", program, "-", pid, "-2*-*.jfr");
  std::erase_if(paths, [&](const std::string& path) { return !Matches(pattern, path); });
  return paths;
}

std::string HostName() {
  char name[256] = {};
  gethostname(name, sizeof name - 1);
  return name;
}

// Both hosts run at once, since most of the test is waiting for ten seconds to pass.
TEST_CASE("start,event=cpu,loop=10s leaves rotating profiles of java and of redis-server") {
  const std::string options = "start,event=cpu,loop=10s";
  const Jdk jdk = BuildJdk();
  const TempFolder folder;
  Process jvm(folder, jdk.Java({AgentPath(options), "Phases", "0.5"}));
  Redis redis(folder, options);
  const auto java_files = [&, pid = jvm.pid()] { return DefaultFiles(folder, "java", pid); };
  const auto redis_files = [&, pid = redis.server().pid()] {
    return DefaultFiles(folder, "redis-server", pid);
  };

  jvm.SendLine("first");
  redis.LoadUntil(500);
  jvm.Await("the JVM's first file", [&] { return !java_files().empty(); });
  redis.server().Await("redis's first file", [&] { return !redis_files().empty(); });
  jvm.SendLine("second");
  redis.LoadUntil(redis.CpuMs() + 500);
  const double redis_ms = redis.CpuMs();
  for (const Outcome& end : {jvm.Finish(), redis.Shutdown()}) {
    CHECK(end.status == 0);
    CHECK_THAT(end.out, !HasText("libprof"));
    CHECK(end.Messages().size() == 1);
    CHECK_THAT(end.err, HasText("10ms") && HasText("profiles/"));
  }

  REQUIRE(java_files().size() >= 2);
  REQUIRE(redis_files().size() >= 2);
  CHECK(FilesIn(folder / "profiles") == java_files() + redis_files());
  double first = 0;
  double second = 0;
  for (const std::string& path : java_files()) {
    const Stacks stacks = JfrFile(jdk, path).CpuStacks();
    first += stacks.With("Phases.first:*").total();
    second += stacks.With("Phases.second:*").total();
    if (path == java_files().front()) CHECK(second == 0);
  }
  CHECK(first * 10 == AboutCpuMs(500, 1, 10));
  CHECK(second * 10 == AboutCpuMs(500, 1, 10));
  CHECK(CountSamples(jdk, redis_files()) * 10 == AboutCpuMs(redis_ms, 1, 10));
}

TEST_CASE("a native program's samples add up to its CPU time, with and without loop") {
  const bool loops = GENERATE(false, true);
  const TempFolder folder;
  const std::string options = loops ? "start,file=%n.jfr,loop=1s" : "start,file=%n.jfr";
  const Outcome run = RunWorkload(folder, Preloaded(options, {Workload("cpu_burn"), "2.5"}));
  const Words files = FilesIn(folder.path());
  CHECK((loops ? files.size() >= 3 : files.size() == 1));
  CHECK(CountSamples(BuildJdk(), files) * 10 == WithinPercent(2, run.Value("cpu_ms")));
}

TEST_CASE("a JVM's samples add up to its CPU time, with and without loop", "[java]") {
  const Jdk jdk = EachJdk();
  const bool loops = GENERATE(false, true);
  const TempFolder folder;
  const std::string options =
      absl::StrCat("start,interval=2ms,file=%n.jfr", loops ? ",loop=1s" : "");
  const Outcome run = RunWorkload(folder, jdk.Java({AgentPath(options), "SteadyLoad", "2.2"}));
  const Words files = FilesIn(folder.path());
  CHECK((loops ? files.size() >= 3 : files.size() == 1));
  CHECK(CountSamples(jdk, files) * 2 == WithinPercent(2, run.Value("cpu_ms")));
}

TEST_CASE("rotating fifty times a second loses nothing") {
  const TempFolder folder;
  const Outcome run = RunWorkload(
      folder,
      Preloaded("start,interval=1ms,loop=20ms,file=%n.collapsed", {Workload("cpu_burn"), "1.8"}));
  const Words files = FilesIn(folder.path());
  CHECK(files.size() >= 10);
  const Stacks stacks = Stacks::Read(files);
  CHECK(stacks.total() == WithinPercent(2, run.Value("cpu_ms")));
  CHECK(stacks.WithRoot("_start").With("main").total() == WithinPercent(2, run.Value("cpu_ms")));
}

TEST_CASE("the JDK's tool reads a native profile, and an empty one", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  Process idle(folder, Preloaded("start,interval=1000s,file=empty.jfr", {"sleep", "1.2"}));
  const Outcome run = RunWorkload(
      folder, Preloaded("start,interval=1ms,file=cpu.jfr", {Workload("cpu_burn"), "0.3"}));
  CHECK(SummarizeJfr(jdk, folder / "cpu.jfr").cpu_samples == AboutCpuMs(run.Value("cpu_ms")));
  CHECK(JfrFile(jdk, folder / "cpu.jfr").CpuStacks().Share("*.main:0") > 0.9);

  REQUIRE(idle.Finish().status == 0);
  CHECK(CountSamples(jdk, {folder / "empty.jfr"}) == 0);
}

TEST_CASE("a JFR file says what it is", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  const std::string path = folder / "cpu.jfr";
  const auto before = static_cast<double>(std::time(nullptr));
  const Outcome run =
      RunWorkload(folder, jdk.Java({AgentPath("start,interval=1ms,file=cpu.jfr"),
                                    "-XshowSettings:properties", "SteadyLoad", "1.1"}));
  const auto after = static_cast<double>(std::time(nullptr));

  const JfrFile file(jdk, path);
  const auto source = file.Event("libprof.Source").fields;
  CHECK(source.at("program") == "java");
  CHECK(source.at("pid") == absl::StrCat(run.pid));
  CHECK(source.at("host") == HostName());
  CHECK_THAT(source.at("options"), HasText("interval=1ms"));
  CHECK_THAT(run.err, HasText("java.vm.name = " + source.at("jvmName") + "\n"));
  CHECK_THAT(run.err, HasText("java.vm.version = " + source.at("jvmVersion") + "\n"));

  const JfrSummary summary = SummarizeJfr(jdk, path);
  CHECK(summary.start_seconds >= before);
  CHECK(summary.duration_seconds >= 1);
  CHECK(summary.start_seconds + summary.duration_seconds <= after + 1);  // It may be rounded up.

  double taken = 0;
  for (const JfrEvent& tally : file.Events("libprof.Tally")) {
    taken += std::stod(tally.fields.at("taken"));
    CHECK(tally.fields.at("dropped") == "0");
  }
  CHECK(taken == summary.cpu_samples);
  CHECK(taken >= 1000);
}

TEST_CASE("a JFR file names the engine that ran, and why it was not perf") {
  const auto engine_of = [](const Words& launcher, const std::string& event) {
    const TempFolder folder;
    RunWorkload(folder, launcher + Preloaded("start,interval=2ms,file=cpu.jfr,event=" + event,
                                             {Workload("cpu_burn"), "0.1"}));
    auto engine = JfrFile(BuildJdk(), folder / "cpu.jfr").Event("libprof.Engine").fields;
    CHECK(engine.at("interval") == "2000000");
    return engine;
  };
  CHECK(engine_of({}, "ctimer").at("name") == "ctimer");
  CHECK(engine_of({}, "itimer").at("name") == "itimer");
  if (PerfIsPermitted()) CHECK(engine_of({}, "cpu-clock").at("name") == "perf");
  if (PerfIsHarmless()) CHECK(engine_of({}, "cpu").at("name") == "perf");

  const auto confined = engine_of({Workload("confine"), "kill-perf"}, "cpu");
  CHECK(confined.at("name") == "ctimer");
  CHECK_THAT(confined.at("note"), HasText(PerfIsHarmless() ? "seccomp" : " "));
}

TEST_CASE("a JFR file holds the command line only if asked, and never the environment", "[java]") {
  const Jdk jdk = EachJdk();
  const bool asked = GENERATE(false, true);
  const TempFolder folder;
  const std::string options = absl::StrCat("start,file=cpu.jfr", asked ? ",cmdline" : "");
  RunWorkload(folder, Words{"env", "TOKEN=secret-variable"} +
                          jdk.Java({AgentPath(options), "-Dkey=secret-property", "SteadyLoad",
                                    "0.05", "secret-argument"}));
  const std::string bytes = ReadFile(folder / "cpu.jfr");
  CHECK(absl::StrContains(bytes, "secret-property") == asked);
  CHECK(absl::StrContains(bytes, "secret-argument") == asked);
  CHECK_FALSE(absl::StrContains(bytes, "secret-variable"));
}

}  // namespace
}  // namespace prof
