// The JVM's own Flight Recorder events beside our samples, and files of several chunks.

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <filesystem>
#include <string>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

constexpr char kSyncedFile[] = "synced.jfr";

Words QuickJava(const Jdk& jdk, const Words& arguments) {
  return jdk.Java(Words{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"} + arguments);
}

// The workload Numbered, with a folder of its own for temporary files.
class NumberedJvm {
 public:
  NumberedJvm(const TempFolder& folder, const Jdk& jdk, const Words& flags)
      : temporary_(CreateFolder(folder / "tmp")),
        process_(folder,
                 QuickJava(jdk, flags + Words{"-Djava.io.tmpdir=" + temporary_, "Numbered"})) {}

  const Process& process() const { return process_; }
  std::string pid() const { return std::to_string(process_.pid()); }

  // Until it has committed at least 30 further events.
  void AwaitSteps() const {
    const std::string before = process_.out();
    const auto lines = std::ranges::count(before, '\n');
    process_.Await("more events",
                   [&] { return std::ranges::count(process_.out(), '\n') > lines + 1; });
  }

  // The JDK leaves a folder of its own if it is halted.
  Outcome Finish() {
    Outcome outcome = process_.Finish();
    REQUIRE(outcome.status == 0);
    for (const std::string& path : FilesIn(temporary_)) CHECK_THAT(path, !HasText("libprof-jfr"));
    return outcome;
  }

 private:
  static std::string CreateFolder(const std::string& path) {
    std::filesystem::create_directory(path);
    return path;
  }

  std::string temporary_;
  Process process_;
};

// What FlightTally.java makes of the files. They must hold each step of one stretch once.
Outcome CheckSteps(const TempFolder& folder, const Words& reader, const Words& files) {
  Outcome tally = Run(folder, reader + files);
  REQUIRE(tally.status == 0);
  CHECK(tally.Value("steps") > 1);
  CHECK(tally.Value("distinct") == tally.Value("steps"));
  CHECK(tally.Value("last") - tally.Value("first") + 1 == tally.Value("steps"));
  for (const char* fault : {"wrong", "misplaced", "nameless"}) {
    INFO(fault);
    CHECK(tally.Value(fault) == 0);
  }
  return tally;
}

Words JdkReader(const Jdk& jdk) { return QuickJava(jdk, {"JdkFlight"}); }

double OwnCpuSamples(const TempFolder& folder, const std::string& input) {
  const Stacks stacks = Convert(folder, {"-e", "cpu"}, input);
  return stacks.total() - stacks.With("[dropped]").total();
}

// Leaves at least three files in windows/.
Outcome RecordWindows(const TempFolder& folder, const Jdk& jdk, const Words& flags = {},
                      const std::string& more = "") {
  const std::string options = "start,event=cpu,interval=2ms,jfrsync,loop=1s,file=windows/%n.jfr";
  NumberedJvm jvm(folder, jdk, flags + Words{AgentPath(options + more)});
  jvm.process().AwaitOutput("at 30");
  const size_t before = FilesIn(folder / "windows").size();
  jvm.process().Await("two rotations",
                      [&] { return FilesIn(folder / "windows").size() >= before + 2; });
  return jvm.Finish();
}

TEST_CASE("jfrsync has each of the program's events once, where our samples of it are", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  const Outcome run = RecordWindows(folder, jdk);
  CHECK_THAT(run.err, !HasText("jfrsync:"));
  // From JDK 25 on, the reader times every chunk by the first one's clock.
  const Outcome tally = CheckSteps(folder, JdkReader(jdk), FilesIn(folder / "windows"));
  CHECK(tally.Value("steps") == run.Value("events"));
  CHECK(tally.Value("placed") > 20);
  CHECK(tally.Value("collections") > 0);
  CHECK(tally.Value("secrets") == 0);
  CHECK(OwnCpuSamples(folder, "windows") == tally.Value("samples"));
}

TEST_CASE("jfrsync leaves the host's recording whole, and takes no secrets or samples from it") {
  const Jdk jdk = BuildJdk();
  const TempFolder folder;
  const Outcome run = RecordWindows(folder, jdk, {"-XX:StartFlightRecording=filename=host.jfr"});
  const Outcome hosts = Run(folder, JdkReader(jdk) + Words{"host.jfr"});
  CHECK(hosts.Value("steps") == run.Value("events"));
  CHECK(hosts.Value("secrets") > 0);
  CHECK(hosts.Value("samples") > 0);

  REQUIRE(Run(folder, {kProf, "convert", "windows", "-f", kSyncedFile}).status == 0);
  const Outcome tally = CheckSteps(folder, JdkReader(jdk), {kSyncedFile});
  CHECK(tally.Value("steps") == run.Value("events"));
  CHECK(tally.Value("secrets") == 0);
  CHECK(tally.Value("samples") == OwnCpuSamples(folder, "windows"));
  CHECK_THAT(
      Run(folder, {kProf, "convert", "windows", "--thread", "numbering", "-f", "part.jfr"}).err,
      HasText("a selection leaves out the JVM's own events"));
}

TEST_CASE("prof collects, dumps and stops with the JVM's events", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  NumberedJvm jvm(folder, jdk, {});
  jvm.process().AwaitOutput("at 30");
  const auto prof = [&](const Words& words) {
    Outcome outcome = Run(folder, Words{kProf} + words + Words{jvm.pid()});
    REQUIRE(outcome.status == 0);
    return outcome;
  };
  const Outcome start =
      prof({"start", "--jfrsync", "+test.Numbered+InitialSystemProperty+jdk.FileRaed", "-O",
            "cmdline", "-f", "own.jfr"});
  CHECK_THAT(start.err, HasText("no event jdk.FileRaed; did you mean jdk.FileRead?"));
  jvm.AwaitSteps();
  prof({"dump", "-f", "dump.jfr"});
  prof({"-d", "2", "--jfrsync", "default", "-f", "shared.jfr"});
  prof({"stop", "-f", "stop.jfr"});
  WriteFile(folder / "mine.jfc", R"(<configuration version="2.0"></configuration>)");
  prof({"-d", "2", "--jfrsync", "mine.jfc", "-f", "alone.jfr"});
  jvm.Finish();

  const Outcome dump = CheckSteps(folder, JdkReader(jdk), {"dump.jfr"});
  const Outcome stop = CheckSteps(folder, JdkReader(jdk), {"stop.jfr"});
  const Outcome shared = CheckSteps(folder, JdkReader(jdk), {"shared.jfr"});
  CHECK(dump.Value("secrets") > 0);
  CHECK(stop.Value("first") == dump.Value("first"));
  CHECK(shared.Value("first") > dump.Value("last"));
  CHECK(stop.Value("last") >= shared.Value("last"));
  CHECK(CheckSteps(folder, JdkReader(jdk), {"own.jfr"}).out == stop.out);
  CHECK(CheckSteps(folder, JdkReader(jdk), {"alone.jfr"}).Value("first") > stop.Value("last"));
}

TEST_CASE("jfrsync has the last events of a JVM that halts, and outlives one that is stuck") {
  const Jdk jdk = BuildJdk();
  const TempFolder folder;
  const std::string agent =
      AgentPath(absl::StrCat("start,interval=2ms,jfrsync=+test.Numbered,file=", kSyncedFile));
  NumberedJvm halting(folder, jdk, {agent});
  halting.process().SendLine("h");
  const double events = halting.Finish().Value("events");
  CHECK(CheckSteps(folder, JdkReader(jdk), {kSyncedFile}).Value("steps") == events);

  NumberedJvm stuck(folder, jdk, {agent});
  stuck.process().SendLine("hl");
  stuck.process().AwaitOutput("holding");
  CHECK_THAT(stuck.Finish().err, HasText("jfrsync: the JVM does not answer"));
  CHECK(Convert(folder, {"-e", "cpu"}, kSyncedFile).With("Numbered.inside").total() > 0);
}

TEST_CASE("What jfrsync cannot do is said, and our samples go on") {
  const TempFolder folder;
  WriteFile(folder / "bad.jfc", "<configuration");
  struct Case {
    std::string options;
    Words flags;
    const char* message;
  };
  const Case cases[] = {
      {"jfrsync=bad.jfc", {}, "warning: jfrsync: cannot read bad.jfc as a .jfc file"},
      {"jfrsync=defualt,strict", {}, "error: jfrsync: the JDK has no settings \"defualt\""},
      {"jfrsync=none.jfc", {}, "warning: jfrsync: cannot read none.jfc: No such file"},
      {"jfrsync", {"--limit-modules=java.management"}, "jfrsync: this JVM has no Flight Recorder"},
      {"jfrsync=+my.Event", {}, "warning: jfrsync: the JVM has no event my.Event"},
      {"jfrsync=+ExecutionSample", {"-XX:StartFlightRecording=disk=false"}, "has disk=false"}};
  for (const auto& [options, flags, message] : cases) {
    const std::string agent =
        AgentPath(absl::StrCat("start,interval=1ms,", options, ",file=", kSyncedFile));
    const bool needs_time = absl::StrContains(message, "disk=false");
    Process jvm(folder,
                QuickJava(BuildJdk(), flags + Words{agent, needs_time ? "Numbered" : "-version"}));
    if (needs_time) jvm.Await(message, [&] { return absl::StrContains(jvm.err(), message); });
    const Outcome outcome = jvm.Finish();
    CHECK(outcome.status == 0);
    CHECK_THAT(outcome.err, HasText(message));
    CHECK(OwnCpuSamples(folder, kSyncedFile) > 0);
    std::filesystem::remove(folder / kSyncedFile);
  }

  const Words native = {Workload("cpu_burn"), "0.1"};
  const std::string options = absl::StrCat("start,jfrsync,file=", kSyncedFile);
  CHECK_THAT(Run(folder, Preloaded(options, native)).err,
             HasText("warning: jfrsync: this process is not a JVM"));
  CHECK(OwnCpuSamples(folder, kSyncedFile) > 0);
  CHECK(Run(folder, Preloaded(options + ",strict", native)).status == 1);
  // A script that starts a JVM has many such helpers.
  CHECK(Run(folder, Preloaded("start,jfrsync,loop=1m", {"true"})).err.empty());
}

TEST_CASE("A killed JVM's file of several chunks is recovered with the JVM's events") {
  const Jdk jdk = BuildJdk();
  const TempFolder folder;
  {
    const NumberedJvm jvm(folder, jdk,
                          {AgentPath("start,jfrsync=+test.Numbered,chunktime=2,file=out/a.jfr")});
    const auto count_chunks = [&] {
      const std::string journal = folder / "out/.a.jfr.part";
      const std::string bytes = std::filesystem::exists(journal) ? ReadFile(journal) : "";
      size_t chunks = 0;
      for (size_t at = 0; (at = bytes.find("FLR\0", at, 4)) != bytes.npos; ++at) ++chunks;
      return chunks;
    };
    jvm.process().AwaitOutput("at 30");
    const size_t before = count_chunks();
    jvm.process().Await("further chunks", [&] { return count_chunks() >= before + 5; });
  }
  const double samples = OwnCpuSamples(folder, "out");
  REQUIRE(Run(folder, {kProf, "recover", "out"}).status == 0);
  const Outcome tally = CheckSteps(folder, JdkReader(jdk), {"out/a.jfr"});
  CHECK(tally.Value("first") == 0);
  CHECK(tally.Value("samples") == samples);
}

TEST_CASE("Other readers see both kinds of event in a jfrsync file", "[.][readers]") {
  const std::string jars = SecondTierPath("PROF_TEST_READERS");
  const TempFolder folder;
  // The JDK loses the stack of a wait that spans two chunks, so the waits are to be ours.
  const double events = RecordWindows(folder, BuildJdk(), {}, ",lock").Value("events");
  REQUIRE(Run(folder, {kProf, "convert", "windows", "-f", kSyncedFile}).status == 0);
  const double samples = OwnCpuSamples(folder, kSyncedFile);

  const Words jmc = QuickJava(BuildJdk(), {"-cp", absl::StrCat(jars, "/*:", kClasses),
                                           PROF_SOURCE_DIR "/tests/e2e/JmcFlight.java"});
  const Outcome tally = CheckSteps(folder, jmc, {kSyncedFile});
  CHECK(tally.err.empty());  // It warns if it renames an event.
  CHECK(tally.Value("steps") == events);
  CHECK(tally.Value("samples") == samples);
  CHECK(tally.Value("placed") > 20);

  CHECK(RunGo(folder, "peer", {"jfr", kSyncedFile}).Value("cpu.count") == samples);
  const Words converter = {"-jar", jars + "/jfr-converter.jar", "--cpu", kSyncedFile,
                           "theirs.collapsed"};
  REQUIRE(Run(folder, QuickJava(BuildJdk(), converter)).status == 0);
  CHECK(Stacks::Read(folder / "theirs.collapsed").With("Numbered.inside*").total() ==
        Convert(folder, {"-e", "cpu"}, kSyncedFile).With("Numbered.inside").total());

  for (const absl::string_view home :
       absl::StrSplit(SecondTierPath("PROF_TEST_JDKS"), ':', absl::SkipEmpty())) {
    const Jdk jdk{std::string(home)};
    CHECK(CheckSteps(folder, JdkReader(jdk), {kSyncedFile}).out == tally.out);
    if (jdk.version() >= 21)
      CHECK_THAT(Run(folder, jdk.Tool("jfr", {"view", "gc", kSyncedFile})).out, HasText("GC ID"));
  }
}

}  // namespace
}  // namespace prof
