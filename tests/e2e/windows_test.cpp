// begin, end, nostop, ttsp and ratelimit: is what is left true, and is the host unharmed?

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "tests/e2e/live_host.h"

namespace prof {
namespace {

constexpr char kBatch[] = "begin=batch::Open,end=_ZN5batch5CloseEv";

// Of a length as `jfr` prints it.
double MillisOf(const std::string& text) {
  const double number = std::stod(text);
  if (text.ends_with(" ns")) return number / 1e6;
  return text.ends_with(" ms") ? number : number * (text.ends_with(" s") ? 1e3 : 1e-3);
}

std::vector<double> WindowMillis(const JfrFile& file) {
  std::vector<double> lengths;
  for (const JfrEvent& window : file.Events("profiler.Window")) {
    const auto length = window.fields.find("duration");
    lengths.push_back(length != window.fields.end() ? MillisOf(length->second) : 0);
  }
  return lengths;
}

double Sum(const std::vector<double>& all) { return std::accumulate(all.begin(), all.end(), 0.0); }

Words Windows(const std::string& arguments) {
  return Words{Workload("windows")} + Words(absl::StrSplit(arguments, ' '));
}

#ifdef __x86_64__

TEST_CASE("windows: only the CPU time inside is sampled") {
  const std::string event = GENERATE("event=cpu", "event=ctimer", "event=itimer");
  CAPTURE(event);
  const auto [run, stacks] =
      RunProfiled(Preloaded(EveryMs(event + "," + kBatch), Windows("burn 2 150 75")));
  CHECK(stacks.With("Inside").total() == AboutCpuMs(run.Value("inside_cpu_ms"), 2));
  CHECK(stacks.With("Outside").total() == 0);
  // On a busy CPU a timer's signal may come only after a window, whose last ticks then lack a
  // stack.
  CHECK(stacks.total() == AboutCpuMs(run.Value("inside_cpu_ms"), 2));
}

TEST_CASE("windows: those shorter than the interval get their share") {
  const auto [run, stacks] =
      RunProfiled(Preloaded(absl::StrCat("start,interval=4ms,total,file=", kCpuFile, ",", kBatch,
                                         PerfIsHarmless() ? ",event=cpu-clock" : ""),
                            Windows("burn 500 0.7 1.2")));
  const double all_ms = run.Value("all_cpu_ms");
  CHECK(stacks.total() / 1e6 / all_ms ==
        AboutShare(run.Value("inside_cpu_ms") / all_ms, all_ms, 4));
  CHECK(stacks.With("Outside").total() == 0);
}

TEST_CASE("windows: a late signal brings in no time from outside") {
  const std::string event = GENERATE("event=ctimer", "event=itimer", "event=cpu,alluser");
  CAPTURE(event);
  if (event.ends_with("alluser") && !PerfIsPermitted()) return;
  const auto [run, stacks] =
      RunProfiled(Preloaded(EveryMs(event + "," + kBatch), Windows("late 1 100 200")));
  CHECK(stacks.total() == Around{run.Value("inside_cpu_ms"), 30});
}

TEST_CASE("windows: a thread that blocks all signals is unsampled for no more than was inside") {
  const TempFolder folder;
  const Outcome run = RunWorkload(folder, Preloaded(EveryMs(kBatch), Windows("deaf 1 400 6")));
  const double unsampled = Stacks::Read(folder / kCpuFile).With("[unsampled*").total();
  CHECK(unsampled > 0);
  CHECK(unsampled <= run.Value("inside_cpu_ms") + 2);
}

TEST_CASE("windows: begin alone starts the sampling, and end alone ends it") {
  const Words three_parts = Windows("alloc 1 0 0");
  const auto blocks = [&](const std::string& edge, const std::string& where) {
    const std::string options = absl::StrCat("start,nativemem=0,file=", kCpuFile, ",", edge);
    return RunProfiled(Preloaded(options, three_parts)).stacks.With(where).total();
  };
  for (const std::string edge : {"begin=batch::Open", "end=batch::Close"}) {
    CHECK(blocks(edge, "Inside") == 10);
    CHECK(blocks(edge, "Outside") == 10);
  }
  CHECK(blocks("end=batch::Open", "Inside") == 0);
  CHECK(blocks("begin=batch::Close", "Inside") == 0);
}

TEST_CASE("windows: each is marked, and wall time and waits count for what is inside") {
  const bool only_marks = GENERATE(false, true);
  const TempFolder folder;
  const Outcome run =
      RunWorkload(folder, Preloaded(absl::StrCat("start,wall=5ms,nativelock,file=out.jfr,", kBatch,
                                                 only_marks ? ",nostop" : ""),
                                    Windows("wait 3 150 150")));
  const double inside_ms = run.Value("inside_wall_ms");
  const std::vector<double> marks = WindowMillis(JfrFile(BuildJdk(), folder / "out.jfr"));
  CHECK(marks.size() == 3);
  CHECK(Sum(marks) == WithinPercent(5, inside_ms));
  const Stacks wall = Convert(folder, {"-e", "wall", "--total"});
  const double waited_ms =
      Convert(folder, {"-e", "nativelock", "--total"}).With("Waiter").total() / 1e6;
  if (only_marks) {
    CHECK(wall.With("Outside").total() / 1e6 > 500);
    CHECK(waited_ms > inside_ms + 500);
    return;
  }
  CHECK(wall.With("Waiter").total() / 1e6 == WithinPercent(12, inside_ms));
  CHECK(wall.With("Inside").total() / 1e6 == WithinPercent(12, inside_ms));
  CHECK(wall.Share("Outside") < 0.03);
  CHECK(waited_ms == WithinPercent(5, inside_ms));
}

TEST_CASE("windows: a block from inside is live until it is freed outside") {
  const TempFolder folder;
  RunWorkload(folder, Preloaded(absl::StrCat("start,nativemem=0,live,file=out.jfr,", kBatch),
                                Windows("alloc 5 0 0")));
  CHECK(Convert(folder, {"-e", "nativemem"}).total() == 5 * 10);
  CHECK(Convert(folder, {"-e", "nativelive", "--total"}).With("Inside").total() == 5 * 6 * 1000);
  const JfrFile file(BuildJdk(), folder / "out.jfr");
  CHECK(file.Events("profiler.Free").size() == 5 * 4);
}

TEST_CASE("windows: a function is watched however it begins, and gives the same result") {
  const std::string function = GENERATE("Relative", "Calls", "Jumps", "Branches", "FallsThrough",
                                        "KeepsState", "Returns", "Short");
  CAPTURE(function);
  const TempFolder folder;
  const Outcome run = RunWorkload(
      folder, Preloaded("start,nativemem=0,file=out.collapsed,end=Done,begin=" + function,
                        {Workload("prologues"), "count", "100"}));
  const Stacks stacks = Stacks::Read(folder / "out.collapsed");
  CHECK(stacks.With("Inside").total() == 100);
  CHECK(stacks.total() == 100);
}

TEST_CASE("windows: functions that the profiler itself calls can be watched") {
  const std::string edges =
      GENERATE("begin=clock_gettime,end=malloc", "begin=memcpy,end=pthread_mutex_unlock");
  const Outcome run = RunWorkload(
      TempFolder(), Preloaded(EveryMs(edges + ",event=cpu,nativemem=0"), Windows("burn 2 10 10")));
  CHECK_THAT(run.err, !HasText("error"));
}

TEST_CASE("windows: starts and stops leave busy, deaf and forking threads unharmed") {
  live::Host host(Preloaded("listen", {Workload("prologues"), "storm"}));
  for (const std::string function : {"Short", "Calls", "KeepsState", "Short", "Branches"}) {
    host.Prof({"start", "-e", "wall", "--begin", function, "--end", "Done"});
    CHECK_THAT(host.Prof({"status"}), HasText("only from " + function + " until Done"));
    host.Try({"stop"});
  }
  CHECK_THAT(host.Prof({"status"}), !HasText("only from"));
  host.CheckUnharmed();
}

TEST_CASE("windows: a uprobe on the same function leaves its code whole") {
  live::Host host(Preloaded("listen", {Workload("prologues"), "storm"}));
  const Outcome start =
      host.Try({"start", "-e", "uprobe:Jumps", "-i", "1000", "--begin", "Jumps", "--end", "Done"});
  CHECK_THAT(start.err, HasText("a uprobe sees no calls"));
  host.Try({"stop"});
  CHECK(host.process().Finish().status == 0);
}

TEST_CASE("windows: a forked child has windows of its own") {
  const TempFolder folder;
  RunWorkload(folder, Preloaded("start,cpu=1ms,file=out/%p.collapsed,begin=ChildWork",
                                {Workload("family"), "workers"}));
  const Stacks stacks = Stacks::Read(FilesIn(folder / "out"));
  CHECK(stacks.With("ChildWork").total() == AboutCpuMs(2 * 150, 2));
  CHECK(stacks.With("ParentWork").total() == 0);
}

TEST_CASE("windows: what cannot be watched is refused, and the host runs on") {
  const auto [options, message] =
      GENERATE(std::pair("begin=Relatiev", "did you mean Relative?"),
               std::pair("end=done", "it is a variable"), std::pair("ttsp", "is no JVM"),
               std::pair("begin=Cramped", "no jump fits"),
               std::pair("begin=malloc,end=__libc_malloc", "share their code"));
  const TempFolder folder;
  const Words count = {Workload("prologues"), "count", "1"};
  CHECK_THAT(RunWorkload(folder, Preloaded(EveryMs(options), count)).err, HasText(message));
  CHECK(FilesIn(folder.path()).empty());
}

TEST_CASE("windows: a name without its scope gets near names, and W^X a refusal") {
  const TempFolder folder;
  CHECK_THAT(RunWorkload(folder, Preloaded(EveryMs("begin=Open"), Windows("burn 0 0 0"))).err,
             HasText("did you mean batch::Open"));
  const Words forbid = {Workload("prologues"), "forbid"};
  if (Run(folder, forbid + Words{"true"}).status != 0) return;
  CHECK_THAT(RunWorkload(folder, forbid + Preloaded(EveryMs(kBatch), Windows("burn 1 0 0"))).err,
             HasText("may not run code that it has written"));
}

// The times to reach each safepoint, from the JVM's own log.
std::vector<double> SafepointMillis(const std::string& log) {
  std::vector<double> times;
  for (const auto& [label, to_millis] :
       {std::pair<std::string, double>{"Stopping threads took: ", 1e3},
        {"Reaching safepoint: ", 1e-6}}) {
    for (size_t at = 0; (at = log.find(label, at)) != log.npos;) {
      at += label.size();
      times.push_back(std::stod(log.substr(at, 20)) * to_millis);
    }
  }
  return times;
}

TEST_CASE("ttsp: a loop without polls tops the profile, and windows agree with the JVM", "[java]") {
  const Jdk jdk = EachJdk();
  const bool is_preloaded = GENERATE(false, true);
  const TempFolder folder;
  const std::string options = "start,ttsp,interval=2ms,file=out.jfr";
  const Words program =
      Words{"-XX:+UseSerialGC", "-XX:-UseCountedLoopSafepoints", "-XX:-TieredCompilation",
            "-Xbatch"} +
      (jdk.version() == 8 ? Words{"-XX:+PrintGCApplicationStoppedTime", "-Xloggc:vm.log"}
                          : Words{"-Xlog:safepoint:file=vm.log"}) +
      Words{"SlowSafepoints", "3"};
  RunWorkload(folder, is_preloaded ? Preloaded(options, jdk.Java(program))
                                   : jdk.Java(Words{AgentPath(options)} + program));
  const Stacks stacks = Convert(folder, {});
  // JDK 8's VM thread spins while it waits.
  const double waiting = stacks.With("SafepointSynchronize::begin").total();
  CHECK(stacks.With("SlowSafepoints.countedLoop").total() > 0.8 * (stacks.total() - waiting));
  CHECK(stacks.Share("SlowSafepoints.polite") < 0.1);
  if (is_preloaded) return;

  std::vector<double> ours = WindowMillis(JfrFile(BuildJdk(), folder / "out.jfr"));
  std::vector<double> theirs = SafepointMillis(ReadFile(folder / "vm.log"));
  CAPTURE(ours, theirs);
  REQUIRE(std::min(ours.size(), theirs.size()) >= 3);
  CHECK(Sum(theirs) > 50);
  CHECK(Sum(ours) == Around{Sum(theirs), 20 + Sum(theirs) / 20});
}

#else

TEST_CASE("windows: they are refused on this processor") {
  CHECK_THAT(RunWorkload(TempFolder(), Preloaded(EveryMs(kBatch), Windows("burn 1 0 0"))).err,
             HasText("on x86-64 only"));
}

#endif

TEST_CASE("ratelimit: records are few and spread over each second, and the totals hold") {
  constexpr double kLimit = 200;
  const TempFolder folder;
  const Outcome run =
      RunWorkload(folder, Preloaded("start,alloc=1,ratelimit=cpu:5;alloc:200,file=out.jfr",
                                    {Workload("steady_malloc"), "2.9"}));
  const Stacks kept = Convert(folder, {}).With("malloc");
  CHECK(kept.total() <= std::ceil(run.Value("seconds") + 0.5) * kLimit);
  CHECK(kept.total() > 1.5 * kLimit);
  CHECK(kept.Share("Rare") == Around{0.25, 0.1});

  const JfrFile file(BuildJdk(), folder / "out.jfr");
  CHECK(file.Events("profiler.Free").size() <= kept.total());
  std::set<char> tenths;  // Of a second, in times such as 12:34:56.789.
  for (const JfrEvent& block : file.Events("profiler.Malloc"))
    tenths.insert(block.fields.at("startTime").at(9));
  CHECK(tenths.size() == 10);
  double taken = 0;
  double dropped = 0;
  for (const JfrEvent& tally : file.Events("libprof.Tally")) {
    if (tally.fields.at("event") != "nativemem") continue;
    taken += std::stod(tally.fields.at("taken"));
    dropped += std::stod(tally.fields.at("dropped"));
  }
  // libc allocates a buffer for the last line.
  CHECK(taken == Around{run.Value("blocks"), 2});
  CHECK(taken == kept.total() + dropped);
  CHECK(Convert(folder, {"--total"}).total() == Around{1000 * run.Value("blocks"), 8192});
}

TEST_CASE("ratelimit: status counts its drops apart") {
  live::Host host(Preloaded("start,listen,quiet,event=ctimer,interval=1ms,ratelimit=cpu:4",
                            {Workload("phases"), "0.2"}));
  host.Do("first");
  CHECK_THAT(host.Prof({"status"}),
             HasText("at most 4 a second") && HasText("(rate_limit ") && !HasText("buffer_full"));
  host.CheckUnharmed();
}

}  // namespace
}  // namespace prof
