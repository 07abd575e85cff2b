// Several engines in one recording.
#include <absl/strings/str_cat.h>

#include <filesystem>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

constexpr char kFourEngines[] =
    "start,event=cpu+alloc+lock+wall,interval=2ms,loop=1s,total,threads,foldidle,"
    "file=out/%n.collapsed";

// One event's files, from every window.
Stacks ReadEvent(const TempFolder& folder, const std::string& event) {
  Words files = FilesIn(folder / "out");
  std::erase_if(files,
                [&](const auto& path) { return !path.ends_with("." + event + ".collapsed"); });
  REQUIRE(files.size() >= 3);
  return Stacks::Read(files);
}

// Each endpoint's problem must outweigh the other three in its own profile.
void CheckPlantedProblems(const TempFolder& folder) {
  const std::pair<std::string, std::string> planted[] = {{"cpu", "*canWholeCatalog*"},
                                                         {"wall", "*aitForConnection*"},
                                                         {"alloc", "*oncatenateRows*"},
                                                         {"lock", "*eadRates*"}};
  for (const auto& [event, problem] : planted) {
    const Stacks requests = ReadEvent(folder, event).WithRoot("[request-*");
    for (const auto& other : planted) {
      INFO(event << ": " << problem << " against " << other.second);
      if (other.second != problem) CHECK(requests.Share(problem) > requests.Share(other.second));
    }
    CHECK(requests.Share(problem) > 0.4);
  }
}

TEST_CASE("one rotating recording answers all four questions about the native service") {
  const TempFolder folder;
  const Outcome run =
      Run(folder, Preloaded(kFourEngines, {PROF_EXAMPLES "/example-service", "--load", "4"}));
  REQUIRE(run.status == 0);
  CHECK(run.Messages().size() == 1);
  CheckPlantedProblems(folder);
}

TEST_CASE("one rotating recording answers all four questions about the Java service", "[java]") {
  const TempFolder folder;
  const std::string jar = PROF_EXAMPLES "/example-service.jar";
  // Long enough to outweigh the first requests, which load classes, also on a busy machine.
  const Outcome run =
      Run(folder, EachJdk().Java({AgentPath(kFourEngines), "-jar", jar, "--load", "8"}));
  REQUIRE(run.status == 0);
  CheckPlantedProblems(folder);
}

TEST_CASE("a JVM that exits for want of memory leaves its finished windows and its allocations",
          "[java]") {
  const TempFolder folder;
  const Outcome run =
      Run(folder,
          EachJdk().Java({AgentPath("start,event=alloc+lock,total,loop=500ms,file=%n.collapsed"),
                          "-Xmx48m", "-XX:+ExitOnOutOfMemoryError", "FillHeap"}));
  REQUIRE(run.status == 3);
  Words files = FilesIn(folder.path());
  std::erase_if(files, [](const auto& path) { return !path.ends_with(".alloc.collapsed"); });
  const Stacks stacks = Stacks::Read(files);
  CHECK(stacks.With("FillHeap.early").total() > 0);
  // Later JDKs leave by _exit, which runs none of our code.
  if (run.Value("jdk") <= 17) CHECK(stacks.With("FillHeap.last").total() > 0);
}

TEST_CASE("an engine that cannot start is reported, and stops the others only under strict") {
  const auto run_with = [](const TempFolder& folder, const std::string& more) {
    return Run(folder, Words{Workload("confine"), "deny-perf"} +
                           Preloaded("start,event=cpu-clock+wall,file=a.collapsed" + more,
                                     {Workload("cpu_burn"), "0.4"}));
  };
  const TempFolder folder;
  const Outcome lenient = run_with(folder, "");
  CHECK(lenient.status == 0);
  CHECK_THAT(lenient.err, HasText("no cpu profile") && HasText("the other engines run"));
  CHECK(FilesIn(folder.path()) == Words{folder / "a.wall.collapsed"});
  CHECK(Stacks::Read(folder / "a.wall.collapsed").Share("main") > 0.5);

  const TempFolder strict_folder;
  CHECK(run_with(strict_folder, ",strict").status == 1);
  CHECK(FilesIn(strict_folder.path()).empty());
}

TEST_CASE("hosts that fork or start short threads are unharmed with every engine on") {
  const Words hosts[] = {{Workload("fork_storm"), "40", "worker"},
                         {Workload("fork_storm"), "40", "vfork"},
                         {Workload("short_threads"), "200"}};
  for (const Words& host : hosts) {
    const TempFolder folder;
    const Outcome run = RunWorkload(
        folder, Preloaded("start,all,cpu=100us,wall=2ms,nativemem=4k,file=%p.jfr", host));
    CHECK(std::filesystem::exists(folder / absl::StrCat(run.pid, ".jfr")));
  }
}

}  // namespace
}  // namespace prof
