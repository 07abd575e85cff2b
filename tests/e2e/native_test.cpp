// Native programs: is the profile true, and is the host unharmed?

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

// One event for each way of taking a sample. `cpu` is perf wherever that is allowed.
std::string EachEngine() { return std::string("event=") + GENERATE("cpu", "ctimer", "itimer"); }

TEST_CASE("a 50/30/20 split in C is reported within sampling error") {
  const auto [run, stacks] =
      RunProfiled(Preloaded(EveryMs(EachEngine()), {Workload("cpu_split"), "1.5"}));
  const double cpu_ms = run.Value("cpu_ms");
  CHECK(stacks.total() == WithinPercent(2, cpu_ms));
  CHECK(stacks.Share("main;Fifty") == AboutShare(0.5, cpu_ms));
  CHECK(stacks.Share("main;Thirty") == AboutShare(0.3, cpu_ms));
  CHECK(stacks.Share("main;Twenty") == AboutShare(0.2, cpu_ms));
}

TEST_CASE("perf shows kernel frames above the user's, or is refused") {
  const TempFolder folder;
  const Outcome run =
      RunWorkload(folder, Preloaded(EveryMs("event=cpu-clock"), {Workload("syscall_burn"), "1"}));
  if (!PerfIsPermitted()) {
    REQUIRE(run.Messages().size() == 1);
    CHECK_THAT(run.err, HasText("perf"));
    CHECK(FilesIn(folder.path()).empty());
    return;
  }
  const Stacks stacks = Stacks::Read(folder / kCpuFile);
  CHECK(stacks.total() == AboutCpuMs(run.Value("cpu_ms")));
  CHECK(stacks.Share("main;InKernel") == AboutShare(0.5, run.Value("cpu_ms")));
  CHECK(stacks.With("main;InKernel").Share("*read*;*_[k]") > 0.9);
  CHECK(stacks.With("main;InUserCode").LeafShare("Burn") > 0.8);
}

TEST_CASE("event=cpu-clock is refused where perf is denied, and the host runs on") {
  const TempFolder folder;
  const Outcome run = RunWorkload(
      folder, Words{Workload("confine"), "deny-perf"} +
                  Preloaded(EveryMs("event=cpu-clock"), {Workload("cpu_burn"), "0.05"}));
  CHECK(run.Messages().size() == 1);
  CHECK_THAT(run.err, HasText("perf"));
  CHECK(FilesIn(folder.path()).empty());
}

TEST_CASE("a confined native program gets a right profile of syscall-heavy work") {
  const std::string confinement = GENERATE("deny-perf", "kill-perf", "non-root");
  const TempFolder folder;
  const Words command =
      Preloaded(EveryMs(), {CopyForAnyone(Workload("syscall_burn"), folder), "1.5"},
                CopyForAnyone(kLibrary, folder));
  const Outcome run = RunWorkload(folder, Words{Workload("confine"), confinement} + command);

  const Stacks stacks = Stacks::Read(folder / kCpuFile);
  const double cpu_ms = run.Value("cpu_ms");
  CHECK(stacks.total() == WithinPercent(2, cpu_ms));
  CHECK(stacks.WithRoot("_start").With("main;InKernel").total() == AboutCpuMs(cpu_ms / 2));
  CHECK(stacks.WithRoot("_start").With("main;InUserCode").total() == AboutCpuMs(cpu_ms / 2));
}

TEST_CASE("threads alive at the start, and later ones, are sampled") {
  const auto [run, stacks] = RunProfiled(
      Preloaded(EveryMs(EachEngine() + ",threads"), {Workload("early_and_late_threads"), "0.4"}));
  const Around each = AboutCpuMs(run.Value("each_cpu_ms"));
  CHECK(stacks.WithRoot("[early tid=*]").With("EarlyWork").total() == each);
  CHECK(stacks.WithRoot("[late tid=*]").With("LateWork").total() == each);
  CHECK(stacks.WithRoot("[prof-*").total() == 0);
}

// Not on a saturated machine: see the CPU engine in docs/architecture.md.
TEST_CASE("threads that live for 2 ms get their share of samples", "[alone]") {
  const auto [run, stacks] = RunProfiled(Preloaded(EveryMs(GENERATE("event=cpu", "event=ctimer")),
                                                   {Workload("short_threads"), "1500"}));
  // Such a thread meets a kernel tick or misses it, so its samples are a matter of chance.
  const double worker_ms = run.Value("worker_cpu_ms");
  const double margin = 4 * std::sqrt(worker_ms * SignalGapMs(1));
  CHECK(stacks.total() == Around{run.Value("cpu_ms"), margin});
  CHECK(stacks.With("ShortTask").total() == Around{worker_ms, margin});
}

TEST_CASE("a program whose period is the interval does not keep in step with the samples") {
  // Timers fire on ticks, which then fall on five phases, two of them early.
  const std::string period_ms = absl::StrCat(2.5 * SignalGapMs(1));
  const std::string options = absl::StrCat("start,file=", kCpuFile, ",interval=", period_ms,
                                           "ms,event=", GENERATE("cpu", "ctimer"));
  const Stacks stacks =
      RunProfiled(Preloaded(options, {Workload("periodic"), period_ms, "200"})).stacks;
  CHECK(stacks.total() == Around{200, 5});
  CHECK(stacks.Share("main;Early") == AboutShare(0.4, 200 * SignalGapMs(1)));
}

TEST_CASE("jstackdepth limits native stacks") {
  const Words deep = {Workload("deep_stack"), "0.3", "300"};
  const auto descents = [](const Words& frames) {
    return std::count(frames.begin(), frames.end(), "Descend");
  };

  const Stacks whole = RunProfiled(Preloaded(EveryMs(), deep)).stacks.WithLeaf("Burn");
  CHECK(whole.RootShare("_start") == 1);
  CHECK(whole.Where([&](const Words& frames) { return descents(frames) != 300; }).total() == 0);

  const auto [option, kept] =
      GENERATE(std::pair("jstackdepth=20", 20), std::pair("jstackdepth=100/8", 8));
  const Stacks cut = RunProfiled(Preloaded(EveryMs(option), deep)).stacks.WithLeaf("Burn");
  const int expected = kept - 1;  // Burn is the other.
  CHECK(cut.RootShare("[truncated];Descend") == 1);
  CHECK(cut.Where([&](const Words& frames) { return descents(frames) != expected; }).total() == 0);
}

TEST_CASE("a cut stack is marked in JFR") {
  const TempFolder folder;
  RunWorkload(folder, Preloaded("start,interval=1ms,jstackdepth=20,file=cpu.jfr",
                                {Workload("deep_stack"), "0.05", "300"}));
  const Outcome json =
      Run(folder, BuildJdk().Tool("jfr", {"print", "--json", "--events", kCpuSample, "cpu.jfr"}));
  CHECK_THAT(json.out, HasText(R"("truncated": true)"));
}

TEST_CASE("text options shape a native profile") {
  const Words split = {Workload("cpu_split"), "0.3"};
  SECTION("total counts nanoseconds, and lib names the library") {
    const auto [run, stacks] = RunProfiled(Preloaded(EveryMs("total,lib"), split));
    CHECK(stacks.total() / 1e6 == AboutCpuMs(run.Value("cpu_ms")));
    CHECK(stacks.Share("libc.so.6`*;cpu_split`main") > 0.9);
  }
  SECTION("include and exclude select stacks") {
    const Stacks stacks =
        RunProfiled(Preloaded(EveryMs("include=*ty,exclude=Thir*"), split)).stacks;
    CHECK(stacks.Share("Fifty") > 0);
    CHECK(stacks.Share("Twenty") > 0);
    CHECK(stacks.Share("Thirty") == 0);
    CHECK(stacks.Share("*ty") == 1);
  }
}

TEST_CASE("a busy ppoll loop sees no EINTR") {
  // No signal for a whole process, as itimer's is, can promise this; see docs/hosts.md.
  const std::string engine = GENERATE("event=cpu", "event=ctimer");
  const auto [run, stacks] =
      RunProfiled(Preloaded(EveryMs(engine), {Workload("busy_ppoll"), "0.8"}));
  CHECK(run.Value("interrupted") == 0);
  CHECK(stacks.Share("*ppoll*") > 0.5);
}

TEST_CASE("a host that forks is unharmed, and so is its profile") {
  const std::string mode = GENERATE("exit", "_exit", "worker", "vfork", "spawn");
  const TempFolder folder;
  // With %p, a child that wrongly wrote its parent's samples would leave a file of its own.
  const Outcome run = RunWorkload(folder, Preloaded("start,interval=1ms,file=%p.collapsed",
                                                    {Workload("fork_storm"), "60", mode}));
  const std::string own_file = folder / absl::StrCat(run.pid, ".collapsed");
  CHECK(Stacks::Read(own_file).total() == AboutCpuMs(run.Value("cpu_ms"), 2));

  // Children that exec are profiled afresh, but do none of the parent's work.
  Words others = FilesIn(folder.path());
  std::erase(others, own_file);
  CHECK(Stacks::Read(others).With("Allocate").total() == 0);
}

}  // namespace
}  // namespace prof
