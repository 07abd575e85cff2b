#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <list>

#include "tests/e2e/harness/harness.h"
#include "tests/e2e/harness/redis.h"

namespace prof {
namespace {

constexpr int kCannotAttach = 4;

bool HasNativeRoot(const Words& frames) { return IsNativeRoot(frames.front()); }

std::string ProcFile(const Process& process, const std::string& name) {
  return ReadFile("/proc/" + std::to_string(process.pid()) + "/" + name);
}

bool IsInCall(const Process& process, int number) {
  return ProcFile(process, "syscall").starts_with(std::to_string(number) + " ");
}

Words Prof(const Words& arguments, const Process& target) {
  return Words{kProf} + arguments + Words{std::to_string(target.pid())};
}

// The attach_host workload, which checks itself.
class Host : public Process {
 public:
  Host(const TempFolder& folder, const std::string& mode, const Words& wrapper = {},
       const std::string& program = Workload("attach_host"))
      : Process(folder, wrapper + Words{program, mode}), folder_(folder) {
    AwaitOutput("ready");
  }

  // Loads the library and starts nothing.
  Words LoadCommand() const { return Prof({"list"}, *this); }
  Outcome Load() const { return Run(folder_, LoadCommand()); }

  bool Has(const std::string& file, const std::string& text) const {
    return ProcFile(*this, file).find(text) != std::string::npos;
  }
  size_t Count(const std::string& folder) const {
    return FilesIn("/proc/" + std::to_string(pid()) + "/" + folder).size();
  }
  void AwaitBlocked() const {
    Await("it waited", [&] { return Has("status", "State:\tS") && !Has("syscall", "running"); });
  }

  void CheckUnharmed() {
    CHECK(Has("status", "TracerPid:\t0\n"));
    kill(pid(), SIGTERM);
    const Outcome end = Finish();
    CHECK(end.status == 0);
    CHECK_THAT(end.out, HasText("ok errors=0"));
  }

  void CheckRefused(const Outcome& outcome, const std::string& cause) {
    CHECK(outcome.status == kCannotAttach);
    CHECK_THAT(outcome.err, HasText(cause));
    CHECK_FALSE(Has("maps", "libprof.so"));
  }

 private:
  const TempFolder& folder_;
};

bool IsRoot() {
  if (geteuid() != 0) WARN("not tested: this needs root");
  return geteuid() == 0;
}

TEST_CASE("native attach: a busy loop keeps its registers, and is profiled") {
  const TempFolder folder;
  Host host(folder, "registers");
  REQUIRE(Run(folder, Prof({"-d", "0.5s", "-i", "1ms", "-f", kCpuFile}, host)).status == 0);
  CHECK(Stacks::Read(folder / kCpuFile).LeafShare("main;HoldRegisters") > 0.5);
  host.CheckUnharmed();
}

TEST_CASE("native attach: a blocked call goes on, with its signal mask") {
  const TempFolder folder;
  const std::string call = GENERATE("epoll", "sigtimedwait", "socket", "ppoll", "sigsuspend",
                                    "nanosleep", "poll", "bystanders");
  Host host(folder, call);
  host.AwaitBlocked();
  REQUIRE(host.Load().status == 0);
  host.AwaitBlocked();
  // That is how the kernel goes on to a deadline that it has kept.
  if (call == "nanosleep" || call == "poll") CHECK(IsInCall(host, SYS_restart_syscall));
  host.Await("our code was gone", [&] { return !host.Has("maps", "r-xp 00000000 00:00 0 \n"); });
  host.CheckUnharmed();
}

TEST_CASE("native attach: sleep survives, and sleeps its full time") {
  const TempFolder folder;
  if (!IsRoot()) return;  // Under Yama, only root may trace it.
  const auto begin = std::chrono::steady_clock::now();
  Process sleep(folder, {"sleep", "4"});
  sleep.Await("it slept", [&] { return IsInCall(sleep, SYS_clock_nanosleep); });
  CHECK(Run(folder, Prof({"list"}, sleep)).status == 0);
  CHECK(sleep.Finish().status == 0);
  CHECK(std::chrono::steady_clock::now() - begin >= std::chrono::seconds(4));
}

TEST_CASE("native attach: redis-server goes on serving, and has whole stacks") {
  const TempFolder folder;
  if (!IsRoot()) return;
  Redis redis(folder);
  const std::string event = GENERATE("cpu", "alloc");
  const Words rate = event == "cpu" ? Words{"-i", "1ms"} : Words{"--alloc", "16k"};
  REQUIRE(Run(folder, Prof(Words{"start", "-e", event} + rate, redis.server())).status == 0);
  redis.LoadUntil(redis.CpuMs() + 400);
  REQUIRE(Run(folder, Prof({"stop", "-f", "out.collapsed"}, redis.server())).status == 0);
  CHECK(redis.Shutdown().status == 0);

  const Stacks stacks = Stacks::Read(folder / "out.collapsed");
  CHECK(stacks.total() > 300);
  CHECK(stacks.Where(HasNativeRoot).total() / stacks.total() > 0.95);
  CHECK(stacks.Share("main;aeMain") > 0.8);
}

TEST_CASE("native attach: storms of malloc, dlopen and signals lose nothing") {
  const TempFolder folder;
  const std::string storm = GENERATE("malloc", "dlopen", "signals");
  for (int round = 0; round < 3; ++round) {
    Host host(folder, storm);
    CHECK(host.Load().status == 0);
    host.CheckUnharmed();
  }
}

TEST_CASE("native attach: the borrowed thread may be what the loader is waiting for") {
  const TempFolder folder;
  Host host(folder, "loader-held");
  host.AwaitBlocked();
  Process prof(folder, host.LoadCommand());
  prof.Await("our thread began", [&] { return host.Count("task") == 3; });
  host.SendLine("go on");
  CHECK(prof.Finish().status == 0);
  host.CheckUnharmed();
}

TEST_CASE("native attach: without a safe moment, nothing is loaded") {
  const TempFolder folder;
  const std::vector<std::pair<std::string, std::string>> cases = {{"stdio", "may hold a lock"},
                                                                  {"atexit", "may hold a lock"},
                                                                  {"handler", "signal handler"},
                                                                  {"coroutine", "no safe moment"},
                                                                  {"write", "such as a write"}};
  std::list<Host> hosts;
  std::list<Process> profs;  // All at once, since each takes five seconds.
  for (const auto& [mode, cause] : cases) {
    hosts.emplace_back(folder, mode).AwaitBlocked();
    profs.emplace_back(folder, hosts.back().LoadCommand());
  }
  for (const auto& [mode, cause] : cases) {
    INFO(mode);
    hosts.front().CheckRefused(profs.front().Finish(), cause);
    CHECK(hosts.front().Count("task") == 1);
    hosts.front().CheckUnharmed();
    hosts.pop_front();
    profs.pop_front();
  }
}

TEST_CASE("native attach: a borrowed thread comes back, whatever happens to prof") {
  const TempFolder folder;
  const std::string mode = GENERATE("registers", "epoll", "ppoll", "nanosleep");
  const int signo = GENERATE(0, SIGTERM, SIGKILL);
  INFO(mode << " " << signo);
  Host host(folder, mode, {"env", "LD_PRELOAD=" + Workload("libattach_gate.so")});
  if (mode != "registers") host.AwaitBlocked();
  Process prof(folder, host.LoadCommand());
  host.AwaitOutput("borrowed");
  kill(prof.pid(), signo);
  if (signo == SIGKILL) prof.Finish();
  host.SendLine("go on");
  if (signo != SIGKILL) CHECK(prof.Finish().status == (signo == 0 ? 0 : 128 + signo));
  CHECK(host.Load().status == 0);
  host.CheckUnharmed();
}

TEST_CASE("native attach: a signal that comes meanwhile ends the borrowed thread's call") {
  const TempFolder folder;
  Host host(folder, "epoll", {"env", "LD_PRELOAD=" + Workload("libattach_gate.so")});
  host.AwaitBlocked();
  Process prof(folder, host.LoadCommand());
  host.AwaitOutput("borrowed");
  kill(host.pid(), SIGTERM);
  host.SendLine("go on");
  CHECK_THAT(host.Finish().out, HasText("ok errors=0"));
}

TEST_CASE("native attach: the main thread is left alone if another will do") {
  const TempFolder folder;
  Host host(folder, "bystanders", {"env", "LD_PRELOAD=" + Workload("libattach_gate.so")});
  host.Await("all its threads waited", [&] {
    return std::ranges::all_of(
        FilesIn("/proc/" + std::to_string(host.pid()) + "/task"), [](const std::string& task) {
          return ReadFile(task + "/status").find("State:\tS") != std::string::npos;
        });
  });
  Process prof(folder, host.LoadCommand());
  host.AwaitOutput("borrowed");
  CHECK(host.Has("status", "TracerPid:\t0\n"));
  host.SendLine("go on");
  CHECK(prof.Finish().status == 0);
  host.CheckUnharmed();
}

TEST_CASE("native attach: a child that was forked with the profiler is told apart") {
  const TempFolder folder;
  const bool was_entered = GENERATE(true, false);
  Host host(folder, "fork",
            was_entered ? Words{} : Words{"env", std::string("LD_PRELOAD=") + kLibrary});
  if (was_entered) REQUIRE(host.Load().status == 0);
  host.SendLine("go on");
  host.AwaitOutput("child=");
  const std::string out = host.out();
  const std::string child = std::to_string(std::stoi(out.substr(out.find('=') + 1)));
  const Outcome outcome = Run(folder, {kProf, "list", child});
  CHECK(outcome.status == (was_entered ? kCannotAttach : 0));
  if (was_entered) CHECK_THAT(outcome.err, HasText("was forked") && HasText("restart that parent"));
  host.AwaitBlocked();
  host.CheckUnharmed();
}

TEST_CASE("native attach: a wait goes on under a filter that forbids resuming it") {
  const TempFolder folder;
  const std::string confinement = GENERATE("kill-restart", "deny-restart");
  const std::string call = GENERATE("poll", "nanosleep");
  INFO(confinement << " " << call);
  Host host(folder, call, {Workload("confine"), confinement});
  host.AwaitBlocked();
  const Outcome outcome = host.Load();
  // Only root outside a container can read a filter, and so learn that it does not kill.
  if (confinement == "kill-restart" || outcome.status != 0)
    host.CheckRefused(outcome, "seccomp filter");
  host.AwaitBlocked();
  host.CheckUnharmed();
}

TEST_CASE("native attach: a process that is stopped meanwhile stays stopped") {
  const TempFolder folder;
  Host host(folder, "registers", {"env", "LD_PRELOAD=" + Workload("libattach_gate.so")});
  Process prof(folder, host.LoadCommand());
  host.AwaitOutput("borrowed");
  kill(host.pid(), SIGSTOP);
  host.SendLine("go on");
  host.Await("it was let go", [&] { return host.Has("status", "State:\tT"); });
  kill(host.pid(), SIGCONT);
  CHECK(prof.Finish().status == 0);
  host.CheckUnharmed();
}

TEST_CASE("native attach: the library is brought into another mount namespace") {
  const TempFolder folder;
  if (!IsRoot()) return;
  if (Run(folder, {"unshare", "--mount", "true"}).status != 0) {
    WARN("not tested: namespaces are not permitted");
    return;
  }
  WriteFile(folder / "decoy", "not the library");
  const std::string script = std::string("mount --bind decoy '") + kLibrary + "'; exec \"$@\"";
  Host host(folder, "malloc", {"unshare", "--mount", "sh", "-ec", script, "sh"});
  const Words flags = {"-d",  "0.7s",    "-e",  "cpu,alloc", "-i",
                       "1ms", "--alloc", "64k", "-f",        "out.jfr"};
  REQUIRE(Run(folder, Prof(flags, host)).status == 0);
  CHECK(host.Has("maps", "memfd:libprof.so"));
  for (const std::string& descriptor : FilesIn("/proc/" + std::to_string(host.pid()) + "/fd")) {
    std::error_code closed_meanwhile;
    CHECK_THAT(std::filesystem::read_symlink(descriptor, closed_meanwhile), !HasText("libprof.so"));
  }
  host.CheckUnharmed();

  // The allocation hooks are in the CPU samples, with their names and their callers.
  REQUIRE(Run(folder, {kProf, "convert", "out.jfr", "-e", "cpu", "-f", kCpuFile}).status == 0);
  const Stacks ours = Stacks::Read(folder / kCpuFile).With("prof::*");
  CHECK(ours.total() > 0);
  CHECK(ours.Where(HasNativeRoot).total() / ours.total() > 0.9);
}

TEST_CASE("native attach: a refusal names the remedy, and leaves the process alone") {
  const TempFolder folder;
  SECTION("a static program") {
    Host host(folder, "", {}, Workload("static_pause"));
    host.CheckRefused(host.Load(), "statically linked");
    CHECK(host.Finish().status == 0);
  }
  SECTION("a stopped process") {
    Host host(folder, "registers");
    kill(host.pid(), SIGSTOP);
    host.Await("it stopped", [&] { return host.Has("status", "State:\tT"); });
    CHECK_THAT(host.Load().err, HasText("kill -CONT"));
    CHECK(host.Has("status", "State:\tT"));
    kill(host.pid(), SIGCONT);
    host.CheckUnharmed();
  }
  SECTION("another user's process") {
    if (!IsRoot()) return;
    Host host(folder, "epoll");
    CopyForAnyone(kLibrary, folder);
    const Words command = {Workload("confine"), "non-root", CopyForAnyone(kProf, folder), "list",
                           std::to_string(host.pid())};
    host.CheckRefused(Run(folder, command), "sudo");
    host.CheckUnharmed();
  }
  SECTION("a seccomp filter that would kill") {
    Host host(folder, "epoll", {Workload("confine"), "kill-timers"});
    host.CheckRefused(host.Load(), "seccomp filter");
    host.CheckUnharmed();
  }
}

TEST_CASE("native attach: root reads a harmless filter, and reaches another user") {
  const TempFolder folder;
  if (!IsRoot()) return;
  const std::string confinement = GENERATE("kill-perf", "non-root");
  Host host(folder, "registers", {Workload("confine"), confinement},
            CopyForAnyone(Workload("attach_host"), folder));
  const Outcome outcome = Run(folder, Prof({"-d", "0.2s", "-i", "1ms"}, host));
  if (confinement == "kill-perf" &&
      ReadFile("/proc/self/status").find("Seccomp:\t0") == std::string::npos) {
    host.CheckRefused(outcome, "seccomp filter");  // Under a filter, none can be read.
  } else {
    CHECK(outcome.status == 0);
    CHECK_THAT(outcome.out, HasText("HoldRegisters"));
  }
  host.CheckUnharmed();
}

}  // namespace
}  // namespace prof
