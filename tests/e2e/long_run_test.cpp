// What a recording that is left on takes from the disk and from memory, and what it says of that.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

namespace fs = std::filesystem;

constexpr char kFourEngines[] = "start,event=cpu+alloc+lock+wall,";
constexpr const char* kEvents[] = {"cpu", "alloc", "lock", "wall"};
constexpr double kMiB = 1 << 20;

std::string Prof(const TempFolder& folder, const Process& host, const Words& words) {
  const Outcome outcome = Run(folder, Words{kProf} + words + Words{std::to_string(host.pid())});
  REQUIRE(outcome.status == 0);
  return outcome.out;
}

// By name and labels, less "libprof_".
class Metrics {
 public:
  Metrics(const TempFolder& folder, const Process& host) {
    std::string family;
    const Words lines = absl::StrSplit(Prof(folder, host, {"metrics"}), '\n', absl::SkipEmpty());
    for (const std::string& line : lines) {
      const Words words = absl::StrSplit(line, ' ');
      if (line.starts_with("# TYPE ")) family = words.at(2);
      if (line.starts_with("#")) continue;
      REQUIRE(words.size() == 2);
      REQUIRE(words[0].substr(0, words[0].find('{')) == family);
      REQUIRE(values_.emplace(words[0].substr(sizeof "libprof"), std::stod(words[1])).second);
    }
  }

  // Of those that match, of which there must be some.
  double Sum(const std::string& pattern) const {
    double sum = 0;
    int found = 0;
    for (const auto& [name, value] : values_) {
      if (!Matches(pattern, name)) continue;
      sum += value;
      ++found;
    }
    CAPTURE(pattern);
    REQUIRE(found > 0);
    return sum;
  }

 private:
  std::map<std::string, double> values_;
};

// Less journals and other temporary files.
Words FinishedFiles(const std::string& folder, const std::string& pattern = "*") {
  Words files = FilesIn(folder);
  std::erase_if(files, [&](const std::string& path) {
    return path.ends_with(".part") || !Matches(pattern, path);
  });
  return files;
}

std::string ProcFile(const Process& host, const std::string& name) {
  return absl::StrCat("/proc/", host.pid(), "/", name);
}

double MemoryBytes(const Process& host, const std::string& field) {
  const std::string status = ReadFile(ProcFile(host, "status"));
  return std::stod(status.substr(status.find(field + ":") + field.size() + 1)) * 1024;
}

TEST_CASE("keep= holds across runs, and status and metrics count what it deletes") {
  const TempFolder folder;
  const auto host_with = [](const std::string& more) {
    return Words{"sh", "-c", "umask 0 && exec \"$@\"", "sh"} +
           Preloaded(kFourEngines + more + "listen,loop=50ms,file=out/%p-%t.folded,log=log",
                     {Workload("endless_stacks"), "0.1"});
  };
  Process earlier(folder, host_with(""));
  earlier.Await("five windows", [&] { return FinishedFiles(folder / "out").size() >= 20; });
  REQUIRE(earlier.Finish().status == 0);
  const auto earlier_files = static_cast<double>(FilesIn(folder / "out").size());
  const std::string mine = folder / "out/1-20200101-000000.cpu.folded";
  WriteFile(mine, "mine 1\n");

  Process host(folder, host_with("keep=3,"));
  host.AwaitOutput("done");
  host.Await("five windows",
             [&] { return Metrics(folder, host).Sum("files_written_total") >= 20; });
  CHECK_THAT(Prof(folder, host, {"status"}), HasText("lock samples: ") && HasText("\nmemory: ") &&
                                                 HasText("\nold files deleted: ") &&
                                                 HasText("\nmessages: 0 warnings, 0 errors\n"));
  REQUIRE(Run(folder, {kProf, "stop", std::to_string(host.pid())}).status == 0);

  REQUIRE(fs::remove(mine));
  const Words files = FilesIn(folder / "out");
  CHECK(files.size() == 12);
  CHECK(files == FinishedFiles(folder / "out", absl::StrCat("*/", host.pid(), "-*")));
  const Metrics metrics(folder, host);
  const double deleted = metrics.Sum("files_deleted_total");
  CHECK(deleted == earlier_files + metrics.Sum("files_written_total") - 12);
  CHECK_THAT(Prof(folder, host, {"status", "--json"}),
             HasText(absl::StrCat("\"deleted\": ", deleted, ",")));
  for (const std::string& path : files + Words{folder / "log"}) {
    CHECK(fs::status(path).permissions() == fs::perms{0640});
  }
  CHECK(host.Finish().status == 0);
}

TEST_CASE("a log or a reply goes through the user's own symlink, and not another's") {
  const TempFolder folder;
  fs::permissions(folder.path(), fs::perms::all);
  WriteFile(folder / "precious", "untouched");
  fs::create_symlink("/dev/stderr", folder / "stderr");
  CHECK_THAT(Run(folder, Preloaded("version,log=stderr", {"true"})).err, HasText("libprof "));
  if (geteuid() != 0) return;  // Only root can play another user.

  fs::create_symlink("precious", folder / "planted");
  REQUIRE(lchown((folder / "planted").c_str(), 54321, 54321) == 0);
  CHECK_THAT(Run(folder, Preloaded("version,log=planted", {"true"})).err,
             HasText("another user's symlink") && HasText("\nlibprof "));
  CHECK_THAT(Run(folder, Preloaded("version,file=planted", {"true"})).err,
             HasText("file=planted: Permission denied"));
  CHECK(ReadFile(folder / "precious") == "untouched");
}

TEST_CASE("steps of the wall clock cost no window and no sample") {
  const TempFolder folder;
  const Outcome run = RunWorkload(
      folder,
      Preloaded(absl::StrCat(kFourEngines, "interval=1ms,loop=250ms,maxage=1h,file=%t.folded"),
                {Workload("clock_steps")}));
  const Words files = FinishedFiles(folder.path(), "*.cpu*.folded");
  const double expected = run.Value("wall_ms") / 250;
  CHECK(static_cast<double>(files.size()) == Approx(expected).margin(2.5));
  CHECK(Stacks::Read(files).total() == AboutCpuMs(run.Value("cpu_ms")));
  CHECK(run.Messages().size() == 1);
}

TEST_CASE("endless distinct stacks stay within memlimit, and the rest count as [overflow]") {
  const std::string suffix = GENERATE(".folded", ".jfr", ".pb.gz", ".html");
  const TempFolder folder;
  Process plain(folder, {Workload("endless_stacks"), "0.05"});
  plain.AwaitOutput("done");
  Process host(folder,
               Preloaded(absl::StrCat(kFourEngines, "interval=1ms,alloc=4k,lock=0,wall=5ms,",
                                      "memlimit=16m,listen,file=out", suffix),
                         {Workload("endless_stacks"), "1.5"}));
  host.AwaitOutput("done");
  REQUIRE(Run(folder, {kProf, "stop", std::to_string(host.pid())}).status == 0);
  const Metrics metrics(folder, host);
  const double symbols = metrics.Sum("memory_bytes{part=\"symbols\"}");
  const double peak = MemoryBytes(host, "VmHWM") - MemoryBytes(plain, "VmHWM");
  const double code = MemoryBytes(host, "RssFile") - MemoryBytes(plain, "RssFile");
  std::printf("peak %.1f MiB, with symbols %.1f and code %.1f\n", peak / kMiB, symbols / kMiB,
              code / kMiB);
  CHECK(peak - symbols - code < 16 * kMiB);
  CHECK(host.Finish().status == 0);
  if (suffix != ".folded") return;

  for (const auto& [file, event] : std::map<std::string, std::string>{
           {"cpu", "cpu"}, {"wall", "wall"}, {"alloc", "nativemem"}, {"lock", "nativelock"}}) {
    const Stacks stacks = Stacks::Read(folder / absl::StrCat("out.", file, suffix));
    const std::string labels = "{event=\"" + event + "\"*";
    CHECK(stacks.total() == metrics.Sum("samples_total" + labels));
    CHECK(stacks.With("[dropped]").total() == metrics.Sum("samples_dropped_total" + labels));
  }
  const Stacks allocations = Stacks::Read(folder / "out.alloc.folded");
  CHECK(allocations.With("[overflow]").total() > 0);
  CHECK(allocations.With("Work").total() > 0);
}

// In the host's table, and in those of the profiler's threads.
double CountDescriptors(const Process& host) {
  double count = 0;
  std::error_code ended;
  for (const auto& task : fs::directory_iterator(ProcFile(host, "task"))) {
    std::string name;
    std::getline(std::ifstream(task.path() / "comm"), name);
    if (!name.starts_with("prof-")) continue;
    for (fs::directory_iterator entry(task.path() / "fd", ended); entry != fs::directory_iterator();
         entry.increment(ended)) {
      ++count;
    }
  }
  return count;
}

double CountTimers(const Process& host) {
  const Words lines = absl::StrSplit(ReadFile(ProcFile(host, "timers")), '\n');
  return static_cast<double>(std::ranges::count_if(
      lines, [](const std::string& line) { return line.starts_with("ID:"); }));
}

TEST_CASE("5,000 rotations under class churn leak nothing and lose nothing", "[.][soak]") {
  constexpr int kStep = 500;
  constexpr int kSteps = 10;
  const TempFolder folder;
  // A heap that is all in memory from the start, so that any growth is outside it.
  Process jvm(folder,
              BuildJdk().Java({AgentPath(absl::StrCat(kFourEngines, "loop=10ms,file=out/%n.jfr")),
                               "-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC",
                               "-XX:TieredStopAtLevel=1", "SteadyChurn"}));
  const auto file = [&](int number) { return folder / absl::StrCat("out/", number, ".jfr"); };
  std::map<std::string, std::vector<double>> figures;
  for (int step = 1; step <= kSteps; ++step) {
    jvm.Await("more files", [&] { return fs::exists(file(step * kStep)); });
    jvm.SendLine(absl::StrCat(step));
    jvm.AwaitOutput(absl::StrCat(" end", step, "\n"));
    const Outcome so_far{.out = jvm.out()};
    figures["RSS KiB"].push_back(MemoryBytes(jvm, "VmRSS") / 1024);
    figures["metaspace KiB"].push_back(so_far.Value(absl::StrCat("metaspace", step)) / 1024);
    figures["code cache KiB"].push_back(so_far.Value(absl::StrCat("code", step)) / 1024);
    figures["descriptors"].push_back(CountDescriptors(jvm));
    figures["timers"].push_back(CountTimers(jvm));
  }
  REQUIRE(Run(folder, {kProf, "stop", std::to_string(jvm.pid())}).status == 0);
  const Metrics metrics(folder, jvm);
  const Outcome end = jvm.Finish();
  REQUIRE(end.status == 0);
  CHECK(end.Messages().size() == 1);
  CHECK(end.Value("unloaded") > 2000);

  // The first 1,000 rotations are for warming up. A descriptor or two belong to the moment.
  const std::map<std::string, double> allowed = {{"RSS KiB", 3072},
                                                 {"metaspace KiB", 128},
                                                 {"code cache KiB", 256},
                                                 {"descriptors", 4},
                                                 {"timers", 2}};
  for (const auto& [name, values] : figures) {
    std::printf("%s:", name.c_str());
    for (const double value : values) std::printf(" %.0f", value);
    std::printf("\n");
    CAPTURE(name);
    CHECK(values[1] > 0);
    CHECK(std::min(values[kSteps - 2], values[kSteps - 1]) - values[1] <= allowed.at(name));
  }

  const auto files = static_cast<int>(FilesIn(folder / "out").size());
  CHECK(files == metrics.Sum("files_written_total"));
  const Outcome read = Run(folder, BuildJdk().Java({PROF_JFR_TALLIES, "out"}));
  for (const std::string event : kEvents) {
    const double taken = read.Value("taken_" + event);
    const double dropped = read.Value("dropped_" + event);
    const std::string labels = absl::StrCat("{event=\"", event, "\"*");
    CHECK(taken > dropped);
    CHECK(taken == read.Value("found_" + event) + dropped);
    CHECK(taken == metrics.Sum("samples_total" + labels));
    CHECK(dropped == metrics.Sum("samples_dropped_total" + labels));
  }
}

}  // namespace
}  // namespace prof
