// Wall-clock profiles: that they disturb nothing, add up to elapsed time, and reach the root.

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <unistd.h>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

constexpr char kFile[] = "wall.collapsed";
constexpr double kIntervalMs = 10;

std::string Options(const std::string& more = "") {
  return absl::StrCat("start,wall=10ms,file=", kFile, ",", more);
}

Profiled RunForWall(const Words& command) {
  const TempFolder folder;
  const Outcome outcome = RunWorkload(folder, command);
  return {outcome, Stacks::Read(folder / kFile)};
}

Profiled RunNative(const std::string& options, const std::string& name, const Words& arguments) {
  return RunForWall(Preloaded(options, Words{Workload(name)} + arguments));
}

double Ms(const Stacks& stacks) { return stacks.total() * kIntervalMs; }

double RootedShare(const Stacks& stacks) {
  return stacks.Where([](const Words& frames) { return IsNativeRoot(frames[0]); }).total() /
         stacks.total();
}

// Under the option `threads`.
Stacks OfThread(const Stacks& stacks, const std::string& name) {
  return stacks.WithRoot(absl::StrCat("[", name, " tid=*"));
}

// Lets a workload that has given up root write its profile.
Profiled RunBlockingCalls(const Words& arguments) {
  const TempFolder folder;
  const std::string program = CopyForAnyone(Workload("blocking_calls"), folder);
  const std::string library = CopyForAnyone(kLibrary, folder);
  const Outcome outcome =
      RunWorkload(folder, Preloaded(Options(), Words{program} + arguments, library));
  return {outcome, Stacks::Read(folder / kFile)};
}

TEST_CASE("wall sampling interrupts no blocking call, and counts every thread's time") {
  const Words arguments = GENERATE(Words{"2"}, Words{"2", "setuid"});
  const auto [outcome, stacks] = RunBlockingCalls(arguments);
  CHECK(outcome.Value("eintr") == 0);
  CHECK(outcome.Value("early") == 0);
  CHECK(Ms(stacks) == WithinPercent(5, outcome.Value("waiter_ms") + outcome.Value("main_ms")));
  CHECK(RootedShare(stacks) >= 0.99);
  for (const char* call : {"*nanosleep", "*poll", "*select", "epoll_wait", "*sem_*", "*recv"}) {
    CAPTURE(call);
    CHECK(stacks.With("Waiter").Share(absl::StrCat("Waiter;WaitOnce;", call)) > 0.14);
  }
  CHECK(!absl::StrContains(outcome.err, arguments.size() == 1 ? "signal" : "EINTR"));
}

TEST_CASE("a wait that only a signal can reach gets one, and that is reported") {
  const auto [outcome, stacks] = RunBlockingCalls({"1.5", "setuid", "raw"});
  CHECK(Ms(stacks.With("RawWaiter;syscall")) == WithinPercent(10, outcome.Value("raw_ms")));
  CHECK(absl::StrContains(outcome.err, "only by a signal"));
  CHECK(absl::StrContains(outcome.err, "waits interrupted by a signal: "));
  // The thread counts for itself, since others get a signal too if a look finds them at a lock in
  // libc. It may also sleep in a page fault of our handler. It is looked at 150 times.
  CHECK(outcome.Value("raw_wakes") <= 3);
}

TEST_CASE("blocked threads in code with frame pointers have exactly their own stacks") {
  const auto [outcome, stacks] = RunNative(Options(), "framed_waits", {"1"});
  CHECK(RootedShare(stacks) >= 0.99);
  CHECK(stacks.With("Litter;*;syscall").total() == 0);
  const Stacks waiting = stacks.WithLeaf("syscall");
  for (const char* calls : {"CallPlain;Plain", "CallRoomy;Roomy", "CallGrowing;Growing",
                            "CallAligned;Aligned", "CallPushing;Pushing", "CallTail;Growing",
                            "CallRoomyPointer;Roomy", "CallGrowingPointer;Growing"}) {
    CAPTURE(calls);
    CHECK(Ms(waiting.WithLeaf(absl::StrCat(calls, ";syscall"))) == WithinPercent(10, 1000));
  }
}

TEST_CASE("wall totals hold for running threads, passing threads and a monitor that wakes late") {
  const Words arguments = GENERATE(Words{"1.5"}, Words{"1.5", "stall"});
  const auto [outcome, stacks] = RunNative(Options("threads"), "wall_threads", arguments);
  const double ms = outcome.Value("ms");
  CHECK(Ms(stacks) == WithinPercent(5, 5 * ms + outcome.Value("short_ms")));
  for (const char* name : {"spinner", "deaf", "sleeper-one"}) {
    CAPTURE(name);
    CHECK(Ms(OfThread(stacks, name)) == WithinPercent(5, ms));
  }
  CHECK(OfThread(stacks, "spinner").Share("Named;Spin") > 0.95);
  CHECK(OfThread(stacks, "deaf").Share("[unsampled: *") > 0.95);
  CHECK(stacks.With("ShortLife").total() > 0);
}

TEST_CASE("each wall sample has its thread's state") {
  const TempFolder folder;
  RunWorkload(folder, Preloaded("start,wall=10ms,filter=spinner+sleeper*,file=wall.jfr",
                                {Workload("wall_threads"), "0.5"}));
  Stacks by_state;
  for (const JfrEvent& event :
       JfrFile(BuildJdk(), folder / "wall.jfr").Events("profiler.WallClockSample")) {
    by_state.Add({event.fields.at("sampledThread"), event.fields.at("state")},
                 std::stod(event.fields.at("samples")));
  }
  CHECK(by_state.WithRoot("*spinner*").LeafShare("STATE_RUNNABLE") > 0.9);
  CHECK(by_state.WithRoot("*sleeper*").LeafShare("STATE_SLEEPING") > 0.9);
}

TEST_CASE("a thread that runs between its waits is sampled without EINTR") {
  const auto [outcome, stacks] = RunNative(Options("wall=1ms"), "busy_ppoll", {"0.5"});
  CHECK(RootedShare(stacks) > 0.95);
}

TEST_CASE("offcpu is the blocked part alone") {
  const auto [outcome, stacks] = RunNative(
      absl::StrCat("start,event=offcpu,interval=10ms,threads,file=", kFile), "wall_threads", {"1"});
  CHECK(Ms(OfThread(stacks, "sleeper-one")) == WithinPercent(5, outcome.Value("ms")));
  CHECK(Ms(OfThread(stacks, "spinner")) < 0.05 * outcome.Value("ms"));
}

TEST_CASE("filter selects threads by name pattern and by id") {
  const Stacks named = RunNative(Options("threads,filter=sl*-one"), "wall_threads", {"0.5"}).stacks;
  CHECK(named.RootShare("[sleeper-one tid=*") == 1);
  CHECK(Ms(named) > 400);

  // The shell's id is that of the main thread of the program that replaces it.
  const std::string script =
      absl::StrCat("LD_PRELOAD=\"$0\" PROF_OPTIONS=", Options("filter=1-2+$$"), " exec \"$1\" 0.5");
  const Stacks by_id =
      RunForWall({"/bin/sh", "-c", script, kLibrary, Workload("wall_threads")}).stacks;
  CHECK(by_id.Share("main") > 0.9);
  CHECK(by_id.With("Named").total() == 0);
}

TEST_CASE("a long wait counts in each window in which it passed") {
  const TempFolder folder;
  RunWorkload(folder, Preloaded("start,wall=10ms,loop=1s,filter=sleeper*,file=out/%n.collapsed",
                                {Workload("wall_threads"), "3"}));
  const Words files = FilesIn(folder / "out");
  REQUIRE(files.size() >= 3);
  // Windows may be aligned to the clock, so only the second is surely whole.
  CHECK(Ms(Stacks::Read(files[1])) == WithinPercent(10, 1000));
  CHECK(Stacks::Read(files[0]).With("SecondHalf").total() == 0);
  CHECK(Stacks::Read(files[2]).With("FirstHalf").total() == 0);
  CHECK(Ms(Stacks::Read(files).With("FirstHalf")) == WithinPercent(5, 1500));
}

TEST_CASE("threads that are seldom looked at still have their brief waits counted fairly") {
  constexpr double kThreads = 2000;
  constexpr double kBrief = 0.3;
  const auto [outcome, stacks] =
      RunNative(Options(), "idle_threads", {"5.5", absl::StrCat(kThreads), absl::StrCat(kBrief)});
  CHECK(Ms(stacks) == WithinPercent(5, outcome.Value("thread_ms")));
  CHECK(RootedShare(stacks) >= 0.99);
  // Each is found with probability kBrief, and then stands for a second. Four standard errors.
  const Around brief{outcome.Value("brief_ms"), 4000 * std::sqrt(kThreads * kBrief * (1 - kBrief))};
  CHECK(Ms(stacks.With("WaitBriefly")) == brief);
}

TEST_CASE("wall time covers Java's waits, with the native frames above, and the VM's own threads",
          "[java]") {
  const auto [outcome, stacks] =
      RunForWall(EachJdk().Java({AgentPath(Options("threads")), "Waits", "2"}));
  for (const auto& [name, calls] : {std::pair{"sleep", "Waits.sleep;java/lang/Thread.sleep"},
                                    {"park", "Waits.parkWhenCompiled;Waits.park;*.parkNanos"},
                                    {"enter", "Waits.enter"},
                                    {"accept", "Waits.accept;java/net/ServerSocket.accept"},
                                    {"compute", "Waits.compute"}}) {
    CAPTURE(name);
    const Stacks thread = OfThread(stacks, absl::StrCat("a thread that will ", name));
    CHECK(Ms(thread) > 0.95 * outcome.Value("ms"));
    CHECK(Ms(thread.WithRoot("*;java/lang/Thread.run").With(calls)) > 0.8 * outcome.Value("ms"));
  }
  CHECK(stacks.With("Waits.park").Share("*pthread_cond_timedwait*") > 0.9);
  for (const char* name : {"VM Thread", "C1 Compiler*"}) {
    CAPTURE(name);
    CHECK(Ms(OfThread(stacks, name)) > 0.95 * outcome.Value("ms"));
  }
  CHECK(stacks.Share("[broken: *") < 0.01);
  CHECK(stacks.Share("[unknown native frames]") < 0.01);
}

TEST_CASE("filter matches a Java thread's whole name", "[java]") {
  const Stacks stacks =
      RunForWall(EachJdk().Java({AgentPath(Options("filter=*will enter")), "Waits", "0.5"})).stacks;
  CHECK(stacks.Share("Waits.enter") > 0.8);
  CHECK(stacks.With("Waits.sleep").total() == 0);
}

// Of the time that request threads spend serving a request, not waiting for one. The queue takes
// over two seconds to fill, and a JVM's first requests wait for classes to load.
void CheckOrdersDominate(const Words& service, const std::string& serving, const std::string& wait,
                         const std::string& seconds) {
  const TempFolder folder;
  REQUIRE(Run(folder, service + Words{"--load", seconds}).status == 0);
  CHECK(Stacks::Read(folder / kFile).With(serving).Share(wait) > 0.5);
}

TEST_CASE("the native example's queue for connections tops its wall profile") {
  CheckOrdersDominate(Preloaded(Options("filter=request-*"), {PROF_EXAMPLES "/example-service"}),
                      "*Serve*", "*WaitForConnection*", "4");
}

TEST_CASE("the Java example's queue for connections tops its wall profile", "[java]") {
  CheckOrdersDominate(EachJdk().Java({AgentPath(Options("filter=request-*")), "-jar",
                                      PROF_EXAMPLES "/example-service.jar"}),
                      "example/Server.serve", "*waitForConnection", "7");
}

}  // namespace
}  // namespace prof
