// How the library behaves as a guest: what it needs, exports, prints and refuses.

#include <absl/strings/str_split.h>

#include <chrono>
#include <set>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

Words OlderThanASecond() { return {"sleep", "1.5"}; }

// The last word of each line that matches.
std::set<std::string> LastWords(const std::string& text, const std::string& line_pattern) {
  std::set<std::string> words;
  for (const std::string& line : Words(absl::StrSplit(text, '\n', absl::SkipEmpty()))) {
    if (Matches(line_pattern, line)) words.insert(line.substr(line.rfind(' ') + 1));
  }
  return words;
}

// Runs a workload that must take under a second. On a loaded machine that may need several tries.
Outcome RunYoung(const TempFolder& folder, const Words& command) {
  for (int tries = 0; tries < 20; tries++) {
    const auto start = std::chrono::steady_clock::now();
    Outcome run = RunWorkload(folder, command);
    if (std::chrono::steady_clock::now() - start < std::chrono::seconds(1)) return run;
    for (const std::string& path : FilesIn(folder.path())) std::filesystem::remove_all(path);
  }
  throw std::runtime_error("no run ended within a second");
}

TEST_CASE("the library needs only libc and libm") {
  const std::string dynamic = Run(TempFolder(), {"readelf", "--dynamic", kLibrary}).out;
  std::set<std::string> needed = LastWords(dynamic, "*(NEEDED)*");
  CHECK(needed.erase("[libc.so.6]") == 1);
  needed.erase("[libm.so.6]");
  needed.erase("[ld-linux-x86-64.so.2]");  // The loader is part of libc.
  CAPTURE(needed);
  CHECK(needed.empty());
}

TEST_CASE("the library exports only its allow-list") {
  const std::string symbols = Run(TempFolder(), {"nm", "-D", "--defined-only", kLibrary}).out;
  std::set<std::string> names = LastWords(symbols, "*");
  CHECK(std::erase_if(names, [](const std::string& name) {
          return Matches("Java_*_AsyncProfiler_*", name);
        }) == 8);
  CHECK(names == std::set<std::string>{"Agent_OnAttach", "Agent_OnLoad", "asprof_error_str",
                                       "asprof_execute", "asprof_init", "libprof_api_v1",
                                       "libprof_call_v1", "libprof_instance_v1"});
}

TEST_CASE("preloaded without options, the library does nothing at all") {
  const TempFolder folder;
  const Words footprint = {Workload("footprint")};
  const Outcome run =
      RunWorkload(folder, Words{"env", std::string("LD_PRELOAD=") + kLibrary} + footprint);
  CHECK(run.out == RunWorkload(folder, footprint).out);
  CHECK(run.err.empty());
  CHECK(FilesIn(folder.path()).empty());
  // The footprint does show a profiler that is running.
  CHECK(run.out != RunWorkload(folder, Preloaded("start", footprint)).out);
}

TEST_CASE("ASPROF_COMMAND is used only if PROF_OPTIONS is not set") {
  const TempFolder folder;
  const Words fallback = {"env", "ASPROF_COMMAND=start,file=fallback.collapsed"};
  const Words burn = {Workload("cpu_burn"), "0.2"};
  RunWorkload(folder, fallback + Preloaded(EveryMs(), burn));
  CHECK(FilesIn(folder.path()) == Words{folder / kCpuFile});

  RunWorkload(folder, fallback + Words{std::string("LD_PRELOAD=") + kLibrary} + burn);
  CHECK(Stacks::Read(folder / "fallback.collapsed").Share("main;Burn") > 0.5);
}

TEST_CASE("a process under a second old is silent, and writes only samples that were asked for") {
  const auto [options, files] = GENERATE(std::pair("start,interval=1ms,file=cpu.jfr", 1U),
                                         std::pair("start,interval=1000s,file=cpu.jfr", 0U),
                                         std::pair("start,interval=1ms,loop=10s", 0U),
                                         std::pair("start,interval=1ms,loop=20ms", 0U));
  const TempFolder folder;
  const Outcome run = RunYoung(folder, Preloaded(options, {Workload("cpu_burn"), "0.06"}));
  CHECK(run.err.empty());
  CHECK(FilesIn(folder.path()).size() == files);
}

TEST_CASE("a wrapper does not overwrite the profile of the program that it runs") {
  const TempFolder folder;
  const bool young = GENERATE(false, true);
  // The wrapper has samples of its own, and ends last.
  const Words command = Preloaded(
      EveryMs(), {"bash", "-c", R"(for ((i = 0; i < 20000; i++)); do :; done; "$@"; true)",
                  "wrapper", Workload("cpu_burn"), young ? "0.1" : "1.2"});
  const Outcome run = young ? RunYoung(folder, command) : RunWorkload(folder, command);
  CHECK(Stacks::Read(FilesIn(folder.path())).With("main;Burn").total() > run.Value("cpu_ms") / 2);
}

TEST_CASE("a start is announced in one line, on stderr or in the log, unless quiet") {
  const TempFolder folder;
  Process plain(folder,
                Preloaded("start,event=ctimer,interval=7ms,file=a.jfr", OlderThanASecond()));
  Process logged(folder, Preloaded("start,file=b.jfr,log=prof.log", OlderThanASecond()));
  Process quiet(folder, Preloaded("start,file=c.jfr,quiet", OlderThanASecond()));
  Process errors_only(folder, Preloaded("start,file=d.jfr,loglevel=error", OlderThanASecond()));

  const Outcome run = plain.Finish();
  CHECK(run.out.empty());
  REQUIRE(run.Messages().size() == 1);
  CHECK_THAT(run.err, HasText("ctimer") && HasText("7ms") && HasText("a.jfr"));
  for (Process* process : {&logged, &quiet, &errors_only}) {
    const Outcome silent = process->Finish();
    CHECK(silent.status == 0);
    CHECK((silent.out + silent.err).empty());
  }
  CHECK_THAT(ReadFile(folder / "prof.log"), HasText("b.jfr"));
}

TEST_CASE("no command writes to the host's stdout") {
  const std::string options = GENERATE("help", "version", "status", "stop", "dump", "collapsed",
                                       "start,collapsed", "start,loglevel=debug");
  const Outcome run = RunWorkload(TempFolder(), Preloaded(options, {Workload("cpu_burn"), "0.05"}));
  CHECK_THAT(run.out, !HasText("libprof"));
}

TEST_CASE("a bad value starts nothing and leaves a native host running, unless strict") {
  const auto [option, advice] =
      GENERATE(std::pair("interval=1us", "100us"), std::pair("cstack=dwraf", "dwarf"),
               std::pair("file=/dev/null/cpu.jfr", "/dev/null"));
  const TempFolder folder;
  const Words burn = {Workload("cpu_burn"), "0.05"};
  const Outcome lenient = RunWorkload(folder, Preloaded(EveryMs(option), burn));
  CHECK(lenient.Messages().size() == 1);
  CHECK_THAT(lenient.err, HasText(advice));

  const Outcome strict = Run(folder, Preloaded(EveryMs(option) + ",strict", burn));
  CHECK(strict.status == 1);
  CHECK(strict.out.empty());
  CHECK_THAT(strict.err, HasText(advice));
  CHECK(FilesIn(folder.path()).empty());
}

TEST_CASE("a bad value starts nothing and leaves a JVM running, unless strict", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  const auto java = [&](const std::string& options) {
    return jdk.Java({AgentPath(EveryMs(options)), "SteadyLoad", "0.05"});
  };
  const Outcome lenient = RunWorkload(folder, java("loop=soon"));
  CHECK(lenient.Messages().size() == 1);
  CHECK_THAT(lenient.err, HasText("loop"));

  const Outcome strict = Run(folder, java("loop=soon,strict"));
  CHECK(strict.status == 1);
  CHECK_THAT(strict.out, !HasText("ok "));
  CHECK_THAT(strict.err, HasText("loop"));
  CHECK(FilesIn(folder.path()).empty());
}

TEST_CASE("options that name a file but lack start say so") {
  const TempFolder folder;
  const Outcome run =
      RunWorkload(folder, Preloaded("event=cpu,file=a.jfr", {Workload("cpu_burn"), "0.05"}));
  CHECK_THAT(run.err, HasText("add \"start\""));
}

TEST_CASE("an unknown option is a warning with a suggestion, and profiling goes ahead") {
  const auto [run, stacks] =
      RunProfiled(Preloaded(EveryMs("thraeds"), {Workload("cpu_burn"), "1.1"}));
  CHECK_THAT(run.err, HasText("thraeds") && HasText("threads"));
  CHECK(stacks.total() == AboutCpuMs(run.Value("cpu_ms")));
}

TEST_CASE("a second copy of the library in a native process does not count time twice") {
  const TempFolder folder;
  const std::string both = std::string(kLibrary) + ":" + CopyForAnyone(kLibrary, folder);
  const Outcome run = RunWorkload(folder, Preloaded("start,interval=1ms,file=out/cpu.collapsed",
                                                    {Workload("cpu_burn"), "1.1"}, both));
  CHECK(FilesIn(folder / "out").size() == 1);
  CHECK(Stacks::Read(FilesIn(folder / "out")).total() == AboutCpuMs(run.Value("cpu_ms")));
}

TEST_CASE("a second copy of the library in a JVM is detected", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  const std::string second = AgentPath("start,file=second.jfr", CopyForAnyone(kLibrary, folder));
  const Outcome run =
      RunWorkload(folder, jdk.Java({AgentPath(EveryMs()), second, "SteadyLoad", "0.3"}));
  CHECK_THAT(run.err, HasText("second copy"));
  CHECK_FALSE(std::filesystem::exists(folder / "second.jfr"));
  CHECK(Stacks::Read(folder / kCpuFile).With("SteadyLoad.run;Workload.burnUntil").total() ==
        AboutCpuMs(run.Value("worker_cpu_ms")));
}

TEST_CASE("timeout ends the recording and writes it while the host runs on", "[java]") {
  const Jdk jdk = EachJdk();
  const TempFolder folder;
  Process jvm(folder, jdk.Java({AgentPath(EveryMs("timeout=1s")), "Phases", "0.2"}));
  jvm.Await("the timeout", [&] { return std::filesystem::exists(folder / kCpuFile); });
  const std::string at_timeout = ReadFile(folder / kCpuFile);
  jvm.SendLine("first");
  CHECK(jvm.Finish().status == 0);

  CHECK(FilesIn(folder.path()) == Words{folder / kCpuFile});
  CHECK(ReadFile(folder / kCpuFile) == at_timeout);
  CHECK(Stacks::Read(folder / kCpuFile).total() > 0);
}

}  // namespace
}  // namespace prof
