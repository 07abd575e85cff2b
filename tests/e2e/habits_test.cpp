// Hosts with habits that profilers trip over, each with all four engines on. See docs/hosts.md.

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <csignal>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

// A count in the CPU and wall profiles is one millisecond.
std::string FourEngines(const std::string& cpu = "cpu", const std::string& more = "") {
  // Beside wall, itimer would give way to ctimer.
  const char* const wall = cpu == "itimer" ? "," : "+wall,wall=1ms,";
  return absl::StrCat("start,event=", cpu, "+alloc+lock", wall, "interval=1ms,alloc=64k,",
                      "file=p.collapsed,", more);
}

// One event for each way of taking a sample. `cpu` is perf wherever that is allowed.
std::string EachCpuSource() { return GENERATE("cpu", "ctimer", "itimer"); }

struct Habit {
  Outcome run;
  Stacks cpu;
  Stacks wall;
  Stacks alloc;
  bool has_wall = true;

  Words Warnings() const {
    Words warnings = run.Messages();
    std::erase_if(warnings, [](auto& line) { return line.starts_with("libprof: profiling "); });
    return warnings;
  }
  bool Warned(const std::string& pattern) const {
    return std::ranges::any_of(
        Warnings(), [&](auto& line) { return Matches("libprof: warning: " + pattern, line); });
  }
};

Habit RunHabitAsGiven(const Words& command) {
  const TempFolder folder;
  const auto read = [&](const char* event) {
    Words files = FilesIn(folder.path());
    std::erase_if(files,
                  [&](auto& path) { return !Matches(absl::StrCat("*.", event, ".*"), path); });
    return Stacks::Read(files);
  };
  const Outcome run = RunWorkload(folder, command);
  REQUIRE(Run(folder, {kProf, "recover", "."}).status == 0);  // Go leaves without libc's exit.
  return {run, read("cpu"), read("wall"), read("alloc")};
}

Habit RunHabit(const Words& host, const std::string& options = FourEngines()) {
  Habit habit = RunHabitAsGiven(Preloaded(options, host));
  habit.has_wall = Matches("*wall*", options);
  return habit;
}

Words Signals(const Words& arguments) { return Words{Workload("signal_habits")} + arguments; }

Words Limited(const std::string& limit, const Words& command) {
  return Words{"bash", "-c", "ulimit " + limit + " && exec \"$@\"", "bash"} + command;
}

// For a host whose main thread does the work, and prints its CPU time.
void CheckIsProfiled(const Habit& habit) {
  CHECK(habit.cpu.With("main").total() == AboutCpuMs(habit.run.Value("cpu_ms"), 2));
  if (habit.has_wall) CHECK(habit.wall.With("main").total() > habit.run.Value("cpu_ms") / 2);
  CHECK_THAT(habit.Warnings(), Catch::Matchers::Equals(Words{}));
}

TEST_CASE("a host that closes every descriptor keeps its files, and its profile") {
  const TempFolder folder;
  const Outcome run =
      RunWorkload(folder, Preloaded(FourEngines("cpu", "loop=200ms,file=out/%n.collapsed"),
                                    {Workload("close_fds"), "1.6"}));
  std::string records;
  for (int i = 0; i < run.Value("records"); i++) records += "host-data\n";
  for (int i = 0; i < run.Value("files"); i++) {
    CHECK(ReadFile(folder / absl::StrCat("host-", i, ".dat")) == records);
  }
  Words files = FilesIn(folder / "out");
  std::erase_if(files, [](const auto& path) { return !path.ends_with(".cpu.collapsed"); });
  CHECK(Stacks::Read(files).total() == WithinPercent(2, run.Value("cpu_ms")));
}

TEST_CASE("a host with its own use for SIGPROF or SIGVTALRM is unharmed") {
  const std::string use = GENERATE("timer", "virtual", "default");
  CheckIsProfiled(RunHabit({Workload("own_sigprof"), "0.4", use}, FourEngines(EachCpuSource())));
}

TEST_CASE("itimer gives way to thread timers beside wall") {
  CheckIsProfiled(RunHabit({Workload("cpu_burn"), "0.4"}, FourEngines("itimer", "wall=1ms")));
}

TEST_CASE("a host that resets every signal, through libc or syscall(), is profiled throughout") {
  const std::string manner = GENERATE("libc", "syscall");
  const std::string cpu = GENERATE("cpu", "ctimer");
  CheckIsProfiled(RunHabit(Signals({"reset", manner}), FourEngines(cpu)));
}

TEST_CASE("a host that resets every signal unseen survives SIGURG, and sampling resumes") {
  const Habit habit =
      RunHabit(Signals({"reset", "instruction"}), FourEngines("ctimer", "signal=SIGURG"));
  CHECK(habit.cpu.total() == AboutCpuMs(habit.run.Value("cpu_ms")));
  CHECK(habit.cpu.With("main").total() > 200);
  CHECK(habit.Warned("cpu: the program reset signal 23*"));
}

TEST_CASE("a host that collects every signal is never handed one of ours") {
  const auto [manner, cpu] = GENERATE(table<std::string, std::string>({{"sigwait", "cpu"},
                                                                       {"sigwait", "ctimer"},
                                                                       {"sigwait", "itimer"},
                                                                       {"sigwaitinfo", "cpu"},
                                                                       {"sigtimedwait", "ctimer"},
                                                                       {"syscall", "cpu"},
                                                                       {"sigpending", "cpu"},
                                                                       {"ppoll", "cpu"},
                                                                       {"sigsuspend", "ctimer"},
                                                                       {"signalfd", "cpu"}}));
  const Habit habit = RunHabit(Signals({"collect", manner}), FourEngines(cpu));
  CHECK(habit.cpu.With("main").total() > 100);
  if (cpu != "itimer") CHECK(habit.cpu.total() == AboutCpuMs(habit.run.Value("cpu_ms"), 2));
  if (manner == "signalfd") CHECK(habit.Warned("*signalfd for all signals leaves out *26,*"));
}

TEST_CASE("a host that reads our signal alone from a signalfd gets it, and our timers move") {
  const Habit habit = RunHabit(Signals({"ticks"}), FourEngines("ctimer"));
  CHECK(habit.cpu.With("main").total() == AboutCpuMs(habit.run.Value("cpu_ms"), 2));
  CHECK(habit.Warned("cpu: the program has taken signal 26, so timers now send 27"));
}

TEST_CASE("the profile and the log name a thread that blocks every signal") {
  const Habit habit = RunHabit({"env", "--block-signal", Workload("cpu_burn"), "1.1"},
                               FourEngines("cpu", "threads"));
  const std::string thread = absl::StrCat("[cpu_burn tid=", habit.run.pid, "]");
  const std::string stack = thread + ";[unsampled: no signal reached the thread]";
  CHECK(habit.cpu.WithRoot(stack).total() == AboutCpuMs(habit.run.Value("cpu_ms")));
  CHECK(habit.wall.WithRoot(stack).total() > 900);
  CHECK(habit.Warned("cpu: *as when they block it: " + thread));
  CHECK(habit.Warned("wall: *as when they block it: " + thread));
}

TEST_CASE("short threads that block every signal are counted, and named in few lines") {
  const Habit habit = RunHabit(Signals({"masked"}), FourEngines("cpu", "threads"));
  // 50 threads of 10 ms, each rounded to a whole sample at random.
  CHECK(habit.cpu.WithRoot("[deaf tid=*];[unsampled: *]").total() == Around{500, 25});
  CHECK(habit.Warned("cpu: *as when they block it: [deaf tid=*] and * more"));
  CHECK(habit.Warnings().size() <= 4);
}

TEST_CASE("the profile and the log name a thread that can have no timer") {
  const Habit habit =
      RunHabitAsGiven(Limited("-i 0", Preloaded(FourEngines(), Signals({"masked"}))));
  CHECK(habit.cpu.With("[unsampled: no CPU timer]").total() > 450);
  CHECK(habit.Warned("cpu: *(see ulimit -i): [deaf tid=*"));
}

TEST_CASE("a host gets its own faults and traps, and dies of one that it does not handle") {
  CheckIsProfiled(RunHabit({Workload("own_faults"), "libc"}));
  CheckIsProfiled(RunHabit({Workload("own_faults"), "raw"}));
  const TempFolder folder;
  CHECK(Run(folder, Preloaded(FourEngines(), {Workload("own_faults"), "crash"})).status ==
        128 + SIGSEGV);
}

TEST_CASE("stack walks stop, and say so, when a host takes over SIGSEGV unseen") {
  const Habit habit = RunHabit(Signals({"seize"}));
  CHECK(habit.cpu.With("[unsampled: the program has taken over SIGSEGV]").total() ==
        AboutCpuMs(100));
  CHECK(habit.Warned("the program has taken over SIGSEGV*"));
}

TEST_CASE("tiny stacks, coroutines and small alternate stacks are sampled and not overrun") {
  const Words kind = GENERATE(Words{"thread"}, Words{"coroutine"}, Words{"altstack", "2048"},
                              Words{"altstack", "8192"});
  const Habit habit = RunHabit(Words{Workload("small_stacks")} + kind);
  CHECK(habit.cpu.total() == AboutCpuMs(habit.run.Value("cpu_ms"), 2));
  const std::string caller = kind[0] == "coroutine" ? "Coroutine" : "Work";
  CHECK(habit.cpu.Share(caller + ";Step") > 0.8);
  CHECK(habit.wall.With(caller + ";Step").total() > 100);
  CHECK(habit.alloc.Share(caller + ";Step;malloc") > 0.9);
}

TEST_CASE("threads are cancelled as they are without the profiler") {
  CHECK(RunHabit(Signals({"cancel"})).cpu.Share("ReadForEver") > 0.1);
}

TEST_CASE("a host that storms dlopen, dlclose and exceptions is unharmed") {
  const Habit habit = RunHabit({Workload("dlopen_storm"), "0.5", Workload("libthrow_storm.so")});
  CHECK(habit.run.Value("loads") > 0);
  CHECK(habit.cpu.total() == AboutCpuMs(habit.run.Value("cpu_ms"), 3));
  CHECK(habit.cpu.Share("Churn;dlopen*") > 0.1);
  CHECK(habit.cpu.Share("__cxa_throw") > 0.02);
}

TEST_CASE("all of 2,000 threads are sampled with 1,024 descriptors") {
  const Habit habit = RunHabitAsGiven(
      Limited("-n 1024", Preloaded(FourEngines("cpu", "wall=50ms"), {Workload("many_threads")})));
  CHECK(habit.cpu.With("Compute").total() == WithinPercent(15, habit.run.Value("work_ms")));
  CHECK(habit.wall.With("Serve").total() * 50 == WithinPercent(10, habit.run.Value("thread_ms")));
  CHECK_THAT(habit.Warnings(), Catch::Matchers::Equals(Words{}));
}

TEST_CASE("a JVM's own flight recording and ours are both whole", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  const Outcome run =
      Run(folder, jdk.Java({AgentPath(FourEngines("cpu", "wall=20ms")),
                            "-XX:StartFlightRecording=filename=own.jfr", "CpuSplit", "0.6"}));
  REQUIRE(run.status == 0);
  CHECK(Stacks::Read(folder / "p.cpu.collapsed").With("CpuSplit.main;CpuSplit.*ty").total() ==
        AboutCpuMs(run.Value("cycles") * 37.3, 2));
  CHECK(Stacks::Read(folder / "p.wall.collapsed").With("CpuSplit.main").total() > 20);
  CHECK(Stacks::Read(folder / "p.alloc.collapsed").total() > 0);
  CHECK(SummarizeJfr(BuildJdk(), folder / "own.jfr").cpu_samples > 0);
}

TEST_CASE("beside gperftools' CPU profiler, both profiles are right") {
  const TempFolder folder;
  const Outcome run = RunWorkload(
      folder,
      {"env", "CPUPROFILE=theirs.prof", absl::StrCat("LD_PRELOAD=", kLibrary, ":libprofiler.so.0"),
       "PROF_OPTIONS=" + FourEngines("ctimer", "wall=50ms"), Workload("cpu_burn"), "0.4"});
  CHECK(Stacks::Read(folder / "p.cpu.collapsed").With("main").total() ==
        AboutCpuMs(run.Value("cpu_ms"), 2));
  const size_t figures = run.err.find("bytes = ");
  REQUIRE(figures != std::string::npos);
  CHECK(std::stod(run.err.substr(figures + 8)) == WithinPercent(25, run.Value("cpu_ms") / 10));
}

TEST_CASE("a host may exit at any moment, in any manner") {
  const std::string manner = GENERATE("return", "exit", "_exit", "quick_exit", "handler");
  for (const char* microseconds : {"0", "300", "2000", "11000", "52000", "103000"}) {
    const TempFolder folder;
    const Outcome run = Run(folder, Preloaded(FourEngines("cpu", "loop=20ms,file=%n.jfr"),
                                              {Workload("sudden_exit"), microseconds, manner}));
    CHECK(run.status == 7);
    CHECK(run.out.empty());
  }
}

TEST_CASE("400 execs in a row all survive") {
  const Habit habit = RunHabit({Workload("exec_chain"), "400"}, FourEngines(EachCpuSource()));
  CHECK(habit.run.Value("execs") == 400);
  CHECK(habit.cpu.Share("main;Burn") > 0.5);
}

TEST_CASE("no timer or pending signal of ours survives exec") {
  const auto [manner, cpu] = GENERATE(table<std::string, std::string>(
      {{"libc", "cpu"}, {"libc", "ctimer"}, {"libc", "itimer"}, {"syscall", "cpu"}}));
  const TempFolder folder;
  CHECK(Run(folder, Preloaded(FourEngines(cpu), Signals({"exec", manner}))).status == 0);
}

TEST_CASE("a signal that the host ignores is ignored in the programs that it starts") {
  const std::string manner = GENERATE("exec", "vfork", "spawn", "popen", "system");
  const Habit habit = RunHabit(Signals({"ignore", manner}));
  if (manner != "exec") CheckIsProfiled(habit);
}

std::string SecondTierHost(const std::string& name) {
  return absl::StrCat(SecondTierPath("PROF_TEST_HOSTS"), "/", name);
}

TEST_CASE("a Go program keeps its signals, faults and profiler, and is sampled", "[.][readers]") {
  const std::string cpu = GENERATE("cpu", "ctimer");
  const Habit habit = RunHabit({SecondTierHost("go_host")}, FourEngines(cpu));
  CHECK(habit.cpu.With("WorkInC").total() == WithinPercent(35, habit.run.Value("c_ms")));
  CHECK(habit.cpu.With("main.spin*").total() > 50);
  CHECK(habit.wall.With("WorkInC").total() > 50);
  CHECK(habit.alloc.Share("WorkInC;malloc") > 0.9);
}

TEST_CASE("a Rust program has whole stacks, and reports its own stack overflow", "[.][readers]") {
  const Habit habit = RunHabit({SecondTierHost("rust_host")});
  CHECK(habit.cpu.total() == AboutCpuMs(habit.run.Value("cpu_ms"), 2));
  const Stacks working = habit.cpu.With("work_in_rust");
  CHECK(working.total() / habit.cpu.total() > 0.5);
  CHECK(working.Where([](const Words& frames) { return !IsNativeRoot(frames[0]); }).total() == 0);
  CHECK(habit.wall.With("work_in_rust").total() > 100);
  CHECK(habit.alloc.Share("work_in_rust") > 0.9);

  const TempFolder folder;
  const Outcome crash =
      Run(folder, Preloaded(FourEngines(), {SecondTierHost("rust_host"), "overflow"}));
  CHECK(crash.status == 128 + SIGABRT);
  CHECK_THAT(crash.err, HasText("has overflowed its stack"));
}

TEST_CASE("a fault that meets a blocked signal of ours is reported where it happened") {
  const auto [run, stacks] = RunProfiled(Preloaded(EveryMs(), {Workload("masked_faults")}));
  CHECK(run.Value("misplaced") == 0);
  CHECK(stacks.total() == AboutCpuMs(run.Value("cpu_ms")));
}

TEST_CASE("a warning tells of a thread that blocks our signal, but not of one that ticks miss") {
  const TempFolder folder;
  const auto messages = [&](const Words& host) {
    const Words idles = host + Words{Workload("between_ticks"), "2.5"};  // For two audits.
    return RunWorkload(folder, Preloaded("start,event=ctimer,interval=1ms,file=%p.jfr", idles)).err;
  };
  CHECK_THAT(messages({"env", "--block-signal"}), HasText("when they block it"));
  CHECK_THAT(messages({}), !HasText("when they block it"));
}

}  // namespace
}  // namespace prof
