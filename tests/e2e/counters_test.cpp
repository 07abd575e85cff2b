// Perf events as `event=`, against a program that causes each a known number of times. Where the
// machine lacks an event or forbids it, the refusal is what is tested.

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <sched.h>
#include <unistd.h>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

constexpr double kCount = 300;

struct Counted {
  // Checks that a refusal is one line, which gives a cause, and that the host runs on.
  bool WasRefused() const {
    if (std::filesystem::exists(folder / "out.collapsed")) return false;
    REQUIRE(run.Messages().size() == 1);
    CHECK(Matches("libprof: error: no * profile: *", run.Messages().front()));
    WARN("not run: " << run.Messages().front());
    return true;
  }
  Stacks stacks() const { return Stacks::Read(folder / "out.collapsed"); }

  std::string options;
  Words launcher;
  TempFolder folder;
  Outcome run =
      RunWorkload(folder, launcher + Preloaded("start,total,file=out.collapsed," + options,
                                               {Workload("known_counts"), absl::StrCat(kCount)}));
};

TEST_CASE("page faults are charged to the code that causes them") {
  const Counted counted{
      absl::StrCat("event=page-faults", GENERATE("", ",alluser", ",interval=10"))};
  if (!PerfIsPermitted() && counted.WasRefused()) return;
  CHECK(counted.stacks().WithRoot("_start").With("main;Touches").total() == Around{kCount, 10});
}

TEST_CASE("context switches have their kernel frames") {
  const Counted counted{"event=context-switches"};
  if (!PerfIsPermitted() && counted.WasRefused()) return;
  // A very short sleep may be over before it begins.
  const Stacks sleeps = counted.stacks().With("main;Sleeps").With("*nanosleep_[k]");
  CHECK(sleeps.total() == WithinPercent(10, kCount));
}

TEST_CASE("every call of a named function is counted, on every thread") {
  const Counted counted{GENERATE(std::string("event=Called"), std::string("event=uprobe:Called"),
                                 "event=uprobe:" + Workload("known_counts") + ":Called")};
  if (counted.WasRefused()) return;
  const Stacks stacks = counted.stacks();
  CHECK(stacks.WithRoot("_start").With("main;CallsOnce;Called").total() == kCount);
  CHECK(stacks.With("CallsThrice;Called").total() == 3 * kCount);
  CHECK(stacks.total() == 4 * kCount);
}

TEST_CASE("a library's function is found by name") {
  const Counted counted{"event=usleep"};
  if (counted.WasRefused()) return;
  CHECK(counted.stacks().WithLeaf("main;Sleeps;usleep").total() == kCount);
}

TEST_CASE("a watched variable gives the stacks that write it") {
  const Counted counted{"event=mem:watched:w"};
  if (counted.WasRefused()) return;
  CHECK(counted.stacks().WithLeaf("main;Writes").total() == kCount);
}

TEST_CASE("a tracepoint is counted, unless our own signal would set it off") {
  // Few containers have a tracefs, but root may mount one where only this command sees it.
  Words launcher = {
      "unshare", "--mount", "sh", "-c", R"(mount -t tracefs none /sys/kernel/tracing && exec "$@")",
      "sh"};
  if (Run(TempFolder(), launcher + Words{"true"}).status != 0) launcher.clear();
  const Counted counted{"event=syscalls:sys_enter_getppid", launcher};
  if (counted.WasRefused()) return;
  CHECK(counted.stacks().With("main;AsksForParent").total() == kCount);
  CHECK_THAT((Counted{"event=raw_syscalls:sys_enter", launcher}.run.err),
             HasText("would never end"));
}

TEST_CASE("hardware counters and kprobes give samples, or a message that says why not") {
  const auto [event, frame] = GENERATE(std::pair("instructions,interval=20k", "main"),
                                       std::pair("cycles,interval=20k", "main"),
                                       std::pair("kprobe:do_nanosleep", "Sleeps"));
  const Counted counted{absl::StrCat("event=", event)};
  if (!counted.WasRefused()) CHECK(counted.stacks().Share(frame) > 0);
}

TEST_CASE("an event that does not exist is refused by name") {
  const auto [event, message] =
      GENERATE(std::pair("NoSuchFunction", "has a symbol NoSuchFunction"),
               std::pair("watched", "mem:watched"), std::pair("no_unit/name/", "no_unit"),
               std::pair("uprobe:/no/file:f", "cannot be read"));
  const Counted counted{absl::StrCat("event=", event)};
  CHECK(FilesIn(counted.folder.path()).empty());
  if (PerfIsPermitted()) CHECK_THAT(counted.run.err, HasText(message));
}

TEST_CASE("a perf event is not asked for where a seccomp filter would kill for it") {
  const std::string event = GENERATE("event=page-faults", "event=cpu,alluser", "event=cpu-clock");
  const Counted inherited{event, {Workload("confine"), "kill-perf"}};
  CHECK(inherited.WasRefused());
  if (!PerfIsPermitted()) return;
  CHECK_THAT(inherited.run.err, HasText("a seccomp filter kills"));
  RunWorkload(TempFolder(), Preloaded("start,file=out.collapsed," + event,
                                      {Workload("late_filter"), "0.2", "0.1", "no-perf"}));
}

TEST_CASE("a breakpoint on a function that handlers use does not hold up the host") {
  const Counted counted{
      absl::StrCat("event=", GENERATE("sigismember", "clock_gettime", "memcpy", "getpid"))};
  CHECK(counted.run.Value("count") == kCount);
}

TEST_CASE("counting goes on after a failed exec, and a loss is reported") {
  if (!PerfIsPermitted()) return;
  const TempFolder folder;
  const std::string options = "start,event=page-faults,file=out.collapsed";
  RunWorkload(folder, Preloaded(options, {Workload("known_counts"), "300", "failed-exec"}));
  CHECK(Stacks::Read(folder / "out.collapsed").With("main;Touches").total() == Around{300, 2});
  const Outcome deaf =
      RunWorkload(folder, Preloaded(options, {Workload("known_counts"), "2000", "deaf"}));
  CHECK_THAT(deaf.err, HasText("the counts are low"));
  CHECK(Stacks::Read(folder / "out.collapsed").Share("[unsampled*") > 0.5);
}

TEST_CASE("a counter's samples keep their kind through JFR, beside other events") {
  if (!PerfIsPermitted()) return;
  const TempFolder folder;
  RunWorkload(folder, Preloaded("start,event=page-faults+wall,wall=5ms,file=out.jfr",
                                {Workload("known_counts"), "300"}));
  REQUIRE(Run(folder, {kProf, "convert", "out.jfr", "-f", "out.pb.gz"}).status == 0);
  REQUIRE(Run(folder,
              {kProf, "convert", "out.counter.pb.gz", "-e", "page-faults", "-f", "out.collapsed"})
              .status == 0);
  CHECK(Stacks::Read(folder / "out.collapsed").With("main;Touches").total() == Around{300, 2});
  CHECK(JfrFile(BuildJdk(), folder / "out.jfr").CpuStacks().With("*Touches*").total() ==
        Around{300, 2});
}

TEST_CASE("list says which perf events this machine has") {
  const TempFolder folder;
  const Outcome list = Run(folder, {kProf, "list"});
  CHECK_THAT(list.out, HasText("Perf events:"));
  if (PerfIsHarmless()) CHECK_THAT(list.out, HasText("available: page-faults"));
}

TEST_CASE("record-cpu and sched give root frames") {
  const std::string cpu = absl::StrCat(sched_getcpu());
  const Stacks stacks =
      RunProfiled(Words{"taskset", "-c", cpu, "chrt", "--batch", "0"} +
                  Preloaded(EveryMs("record-cpu,sched"), {Workload("cpu_burn"), "0.2"}))
          .stacks;
  CHECK(stacks.WithRoot("[SCHED_BATCH];[CPU-" + cpu + "];_start").total() == AboutCpuMs(200));
}

TEST_CASE("target-cpu counts only what runs on that CPU") {
  if (!PerfIsPermitted()) return;
  const int cpu = sched_getcpu();
  const auto run_for = [&](int target) {
    const TempFolder folder;
    RunWorkload(folder, Words{"taskset", "-c", absl::StrCat(cpu)} +
                            Preloaded(EveryMs(absl::StrCat("target-cpu=", target)),
                                      {Workload("cpu_burn"), "0.3"}));
    return FilesIn(folder.path()).empty() ? 0 : Stacks::Read(folder / kCpuFile).total();
  };
  CHECK(run_for(cpu) == WithinPercent(15, 300));
  CHECK(run_for(cpu == 0 ? 1 : 0) == 0);
}

TEST_CASE("alluser leaves out the time in the kernel") {
  if (!PerfIsPermitted()) return;
  const Stacks stacks =
      RunProfiled(Preloaded(EveryMs("alluser"), {Workload("syscall_burn"), "0.6"})).stacks;
  CHECK(stacks.With("main;InUserCode").total() == WithinPercent(15, 300));
  CHECK(stacks.With("main;InKernel").total() < 150);
  CHECK(stacks.With("*_[k]").total() == 0);
}

}  // namespace
}  // namespace prof
