// `prof run` on real programs, and what else of `prof` needs a real shell, pipe or terminal.

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <csignal>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

using absl::StrContains;

// With its raw files under tmp/.
Words ProfRun(const TempFolder& folder, const Words& flags, const Words& command) {
  std::filesystem::create_directory(folder / "tmp");
  return Words{"env", "TMPDIR=tmp", kProf, "run", "-i", "1ms"} + flags + Words{"--"} + command;
}

TEST_CASE("run profiles a script's children, and leaves it its streams and status") {
  const TempFolder folder;
  const std::string burn = Workload("cpu_burn");
  Process run(folder,
              ProfRun(folder, {"-f", kCpuFile},
                      {"sh", "-c", "read x; echo $x; cd /; $0 0.2 & $0 0.3; wait; exit 42", burn}));
  run.SendLine("hello");
  const Outcome outcome = run.Finish();
  CHECK(outcome.status == 42);
  CHECK(Matches("hello\nok cpu_ms=*\nok cpu_ms=*\n", outcome.out));
  CHECK(outcome.err.empty());
  CHECK(Stacks::Read(folder / kCpuFile).total() == AboutCpuMs(500, /*stretches=*/2));
  CHECK(std::filesystem::is_empty(folder / "tmp"));
}

TEST_CASE("run prints a table of a JVM's functions on stderr", "[java]") {
  const TempFolder folder;
  const Outcome outcome =
      Run(folder, ProfRun(folder, {"-I", "CpuSplit.*"}, EachJdk().Java({"CpuSplit", "0.5"})));
  CHECK(outcome.status == 0);
  CHECK(outcome.out == "ok cycles=13\n");
  CHECK(Matches("*java (pid *cpu: * in * samples*Self*Total*%  Workload.burn*", outcome.err));
}

TEST_CASE("run passes a signal on, reports, and dies of it too") {
  const int signal = GENERATE(SIGINT, SIGTERM);
  const TempFolder folder;
  // Python tells a death by signal from an exit with 128 more.
  const Words telling = {"python3", "-c",
                         "import subprocess, sys, signal\n"
                         "signal.signal(signal.SIGINT, signal.SIG_DFL)\n"
                         "run = subprocess.Popen(sys.argv[2:])\n"
                         "input(); run.send_signal(int(sys.argv[1])); print(run.wait())",
                         std::to_string(signal)};
  Process run(folder, telling + ProfRun(folder, {"-f", kCpuFile}, {Workload("cpu_burn"), "20"}));
  run.Await("an unfinished file has samples", [&] {
    return Run(folder, {kProf, "top", "tmp", "--limit", "1"}).status == 0 || usleep(300'000) != 0;
  });
  run.SendLine("");
  CHECK(run.Finish().out == absl::StrCat(-signal, "\n"));
  CHECK(Stacks::Read(folder / kCpuFile).Share("main") > 0.9);
  CHECK(std::filesystem::is_empty(folder / "tmp"));
}

TEST_CASE("run lets Ctrl+C reach the command once") {
  const TempFolder folder;
  WriteFile(folder / "count.py",
            "import signal\n"
            "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])\n"
            "print('ready', flush=True)\n"
            "count = 0\n"
            "while signal.sigtimedwait([signal.SIGINT], 0.3 if count else 60): count += 1\n"
            "print('interrupts', count)\n");
  const std::string line = absl::StrJoin(ProfRun(folder, {}, {"python3", "count.py"}), " ");
  Process terminal(folder, {"script", "-qec", "exec " + line, "/dev/null"});
  terminal.AwaitOutput("ready");
  terminal.SendLine("\x03");
  terminal.AwaitOutput("Function");
  const Outcome outcome = terminal.Finish();
  CHECK(outcome.status == 0);
  CHECK(StrContains(outcome.out, "interrupts 1\r\n"));
}

TEST_CASE("run says why there is no report") {
  const TempFolder folder;
  const auto run = [&](const Words& flags, const Words& command) {
    return Run(folder, ProfRun(folder, flags, command));
  };
  WriteFile(folder / "data", "");
  CHECK(run({}, {"no-such-program"}).status == 127);
  CHECK(run({}, {"./data"}).status == 126);
  CHECK(run({"-e", "cpuu"}, {"touch", "ran"}).status == 2);
  CHECK(run({"-f", "data/x.jfr"}, {"touch", "ran"}).status == 1);
  CHECK_FALSE(std::filesystem::exists(folder / "ran"));

  const Outcome idle = run({"-i", "10s", "-I", "nothing"}, {"true"});
  CHECK(idle.status == 0);
  CHECK(StrContains(idle.err, "left no samples"));
  const char* const ldconfig =
      std::filesystem::exists("/sbin/ldconfig.real") ? "/sbin/ldconfig.real" : "/sbin/ldconfig";
  CHECK(StrContains(run({}, {ldconfig, "--version"}).err, "is statically linked"));
  CHECK(std::filesystem::is_empty(folder / "tmp"));

  const Outcome blocked =
      run({"-f", "x.jfr"}, {"sh", "-c", "$0 0.05; mkdir x.jfr", Workload("cpu_burn")});
  CHECK(blocked.status == 1);
  CHECK(StrContains(blocked.err, "the recordings are kept"));
  CHECK(StrContains(Run(folder, {kProf, "top", "tmp"}).out, "cpu_burn (pid "));
}

TEST_CASE("prof reads stdin, ends quietly in a closed pipe, and reports a full disk") {
  const TempFolder folder;
  const auto shell = [&](const std::string& script) {
    return Run(folder, {"bash", "-c", "seq -f 'main;f%g 1' 30000 | { " + script + "; }", kProf});
  };
  for (const std::string setup : {"", "trap '' PIPE; "}) {
    const Outcome outcome = shell(setup + "$0 convert - -o collapsed | head -1");
    CHECK(outcome.out == "main;f1 1\n");
    CHECK(outcome.err.empty());
  }
  const Outcome full = shell("$0 top - >/dev/full");
  CHECK(full.status == 1);
  CHECK(StrContains(full.err, "No space left"));
}

TEST_CASE("the man page formats without a warning") {
  const TempFolder folder;
  WriteFile(folder / "prof.1", Run(folder, {kProf, "help", "--man"}).out);
  const Outcome page = Run(folder, {"groff", "-man", "-ww", "-Tascii", "-P-cbou", "prof.1"});
  CHECK(page.err.empty());
  CHECK(Matches("*NAME*prof run -- java*--from TIME*EXIT STATUS*", page.out));
}

TEST_CASE("bash completes commands, flags, events, formats, files and pids") {
  const TempFolder folder;
  WriteFile(folder / "my file.jfr", "");
  WriteFile(folder / "complete", R"(source <("$1" completion bash)
COMP_WORDS=("$@")
COMP_CWORD=$(($# - 1))
_prof
IFS='|'
echo "${COMPREPLY[*]}")");
  const auto offers = [&](const Words& words) {
    const Outcome outcome = Run(folder, Words{"bash", "complete", kProf} + words);
    CHECK(outcome.err.empty());
    return outcome.out;
  };
  CHECK(offers({"conv"}) == "convert\n");
  CHECK(offers({"help", "to"}) == "top\n");
  CHECK(offers({"top", "--lim"}) == "--limit\n");
  CHECK(offers({"top", "--sort", ""}) == "self|total\n");
  CHECK(offers({"top", "--event", "=", "liv"}) == "live\n");
  CHECK(offers({"run", "-e", "cpu,al"}) == "cpu,alloc\n");
  CHECK(offers({"convert", "-o", "coll"}) == "collapsed\n");
  CHECK(offers({"convert", "--from", "-1m", "my"}) == "my file.jfr\n");
  CHECK(StrContains(offers({"run", "--", "mkdi"}), "mkdir"));
  CHECK(offers({"run", "cat", "-e", "my"}) == "my file.jfr\n");
  const std::string pid = std::to_string(getpid());
  CHECK(StrContains(offers({"doctor", pid.substr(0, pid.size() - 1)}), pid));
}

}  // namespace
}  // namespace prof
