// Hosts that give up rights while the profiler runs. None may be left with a thread that has more,
// and takes commands.

#include <sys/syscall.h>

#include "tests/e2e/live_host.h"

namespace prof::live {
namespace {

constexpr char kAllEngines[] = "start,quiet,event=cpu+alloc+lock+wall,wall=1ms,file=all.jfr";

Words ConfinedLater(const std::string& more_options = ",listen") {
  return Preloaded(kAllEngines + more_options, {Workload("confine"), "later"});
}

// Below 1 if the kernel has no Landlock.
long LandlockVersion() { return syscall(444, nullptr, 0, 1); }

bool IsPossible(const std::string& mode) {
  if (Has(mode, "landlock")) return LandlockVersion() >= (Has(mode, "-all") ? 8 : 1);
  const std::string status = ReadFile("/proc/self/status");
  if (Has(mode, "no-new-privs")) return Has(status, "NoNewPrivs:\t0");
  return geteuid() == 0 || Has(mode, "perf");
}

void CheckRecordingIsWhole(Host& host) {
  CHECK(host.process().Finish().status == 0);
  CHECK(Run(host.here(), {kProf, "top", "-e", "wall", host.home() / "all.jfr"}).status == 0);
}

TEST_CASE("no command is taken once a thread of the host has fewer rights than ours") {
  const auto [mode, reason] = GENERATE(table<std::string, std::string>({
      {"deny-perf", "seccomp filter"},
      {"landlock", "Landlock domain"},
      {"no-new-privs", "no_new_privs"},
      {"capset", "given up capabilities"},
      {"bounding", "bounding set"},
  }));
  const std::string line = GENERATE("", "thread ") + mode;
  if (!IsPossible(mode)) {
    WARN("not possible here: " << mode);
    return;
  }
  Host host(ConfinedLater());
  CHECK_THAT(host.Prof({"status"}), HasText("Profiling is running"));
  host.Do(line);
  for (const Words& words : {Words{"stop"}, Words{"start", "-f", "new.jfr"}}) {
    const Outcome refused = host.Try(words);
    CHECK(refused.status == 1);
    CHECK_THAT(refused.err, HasText("commands are refused") && HasText(reason));
  }
  CHECK(FilesIn(host.here().path()).empty());
  CheckRecordingIsWhole(host);
}

TEST_CASE("a client that was connected before the sandbox is refused too") {
  Host host(ConfinedLater());
  const RawClient client(host.SocketName());
  host.Prof({"status"});  // Clients are accepted in order.
  host.Do("deny-perf");
  client.Send(std::string("LP\1\2\4\0\0\0stop", 12));
  CHECK(Has(client.ReadToEnd(), "commands are refused"));
  CheckRecordingIsWhole(host);
}

TEST_CASE("commands are taken again once the confined thread has ended") {
  Host host(ConfinedLater());
  host.Do("thread deny-perf");
  CHECK(host.Try({"status"}).status == 1);
  host.Do("join");
  host.process().Await("the thread's end", [&] { return host.Try({"status"}).status == 0; });
  CheckRecordingIsWhole(host);
}

TEST_CASE("what binds our threads as well is no reason to refuse") {
  const std::string mode = GENERATE("landlock-all", "non-root");
  if (!IsPossible(mode)) {
    WARN("not possible here: " << mode);
    return;
  }
  Host host(ConfinedLater());
  host.Do(mode);
  CHECK_THAT(host.Prof({"status"}), HasText("Profiling is running"));
  CHECK(host.process().Finish().status == 0);
}

TEST_CASE("a host that was confined before the library came takes commands, until it goes on") {
  Host host(Words{Workload("confine"), "deny-perf"} + ConfinedLater());
  CHECK_THAT(host.Prof({"status"}), HasText("Profiling is running"));
  host.Do("thread deny-restart");
  CHECK_THAT(host.Try({"status"}).err, HasText("commands are refused"));
  CheckRecordingIsWhole(host);
}

TEST_CASE("an attach accepts threads that differ already, but no further step") {
  if (geteuid() != 0) {
    WARN("an ordinary user may not be allowed to attach");
    return;
  }
  Host host({Workload("confine"), "later"});
  host.Do("thread bounding");
  host.Prof({"start", "-e", "cpu,alloc,lock,wall"});
  CHECK_THAT(host.Prof({"status"}), HasText("Profiling is running"));
  host.Do("capset");
  CHECK_THAT(host.Try({"status"}).err, HasText("given up capabilities"));
  CHECK(host.process().Finish().status == 0);
}

TEST_CASE("the profiler leaves, and says so, before a filter that would kill the host for it") {
  const auto [before, after, mode, leaves] =
      GENERATE(table<const char*, const char*, const char*, bool>({
          {"1", "0", "bare", true},
          {"0", "0", "bare", true},
          {"0", "0", "bare-all", true},
          {"0", "0", "no-threads", false},
          {"0", "0", "no-reboot", false},
      }));
  const TempFolder folder;
  const Outcome run = RunWorkload(
      folder, Preloaded("start,event=cpu+alloc+lock+wall,interval=1ms,only=late*,file=p.collapsed",
                        {Workload("late_filter"), before, after, mode}));
  const Stacks stacks = Stacks::Read(folder / "p.cpu.collapsed");
  CHECK(stacks.With("Before").total() == AboutCpuMs(run.Value("each_ms")));
  CHECK(Has(run.err, "is not profiled from here on: its new seccomp filter may kill it") == leaves);
  if (!leaves) CHECK(stacks.With("After").total() == AboutCpuMs(run.Value("each_ms")));
}

TEST_CASE("a helper that sets such a filter at once says nothing") {
  const TempFolder folder;
  const Words helper = {Workload("late_filter"), "0", "0", "bare"};
  CHECK(RunWorkload(folder, Preloaded("start,all,loop=1m", helper)).err.empty());
}

TEST_CASE("a host that forbids sockets and files unseen is not killed by a client") {
  Host host(Preloaded("listen", {Workload("phases"), "0.2"}));
  const std::string name = host.SocketName();
  const RawClient early(name);
  host.Prof({"status"});
  host.Do("sandbox");
  early.Send(std::string("LP\1\2\5\0\0\0start", 13));
  CHECK(Has(early.ReadToEnd(), "seccomp filter on all its threads"));
  CHECK(RawClient(name).ReadToEnd().empty());
  CHECK(host.SocketName().empty());
  CHECK_THAT(host.Try({"status"}).err, HasText("seccomp"));
  host.CheckUnharmed();
}

}  // namespace
}  // namespace prof::live
