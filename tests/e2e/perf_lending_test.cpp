// prof --fdtransfer, as root, for a process of another user that may not see the kernel.

#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <fstream>
#include <thread>

#include "base/abstract_socket.h"
#include "base/perf_lending.h"
#include "tests/e2e/live_host.h"

namespace prof::live {
namespace {

constexpr double kLentCount = 300;

bool CanTestLending() {
  const bool can = geteuid() == 0 && PerfIsHarmless() &&
                   std::stoi(ReadFile("/proc/sys/kernel/perf_event_paranoid")) >= 2;
  if (!can) WARN("not run: it takes root, perf, and a kernel that keeps that from other users");
  return can;
}

class Borrower {
 public:
  explicit Borrower(const Words& launcher = {})
      : host_(launcher + Words{Workload("confine"), "non-root"} +
              Preloaded("listen", {CopyForAnyone(Workload("kernel_work"), copies_)},
                        CopyForAnyone(kLibrary, copies_))),
        pid_(host_.pid()) {
    const std::string children =
        ReadFile(absl::StrCat("/proc/", pid_, "/task/", pid_, "/children"));
    if (!children.empty()) pid_ = absl::StrCat(std::stoi(children));
  }

  Host& host() { return host_; }
  Words Line(const Words& words) const { return Words{kProf} + words + Words{pid_}; }
  Outcome Try(const Words& words) const { return Run(host_.here(), Line(words)); }

  Stacks Record(const Words& flags) {
    REQUIRE(Try(Words{"start"} + flags).status == 0);
    host_.Do(absl::StrCat("round-", ++rounds_));
    REQUIRE(Try({"stop", "-f", kOut}).status == 0);
    return host_.Written();
  }

  // Of the lender that our own `prof` started, which has that command line; 0 if there is none.
  pid_t Lender() const {
    for (const std::string& folder : FilesIn("/proc")) {
      std::string name;
      std::string line;
      std::getline(std::ifstream(folder + "/comm"), name);
      if (name == "prof-lender") std::getline(std::ifstream(folder + "/cmdline"), line);
      if (line.ends_with('\0' + pid_ + '\0')) return std::stoi(folder.substr(6));
    }
    return 0;
  }
  bool LenderEnds() const {
    for (int tries = 0; tries < 3000 && Lender() != 0; ++tries)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return Lender() == 0;
  }

 private:
  TempFolder copies_;
  Host host_;
  std::string pid_;
  int rounds_ = 0;
};

TEST_CASE("fdtransfer: kernel frames appear with the flag, and not without it") {
  if (!CanTestLending()) return;
  const Words launcher =
      GENERATE(Words{}, Words{Workload("confine"), "kill-perf"},
               Words{"unshare", "--pid", "--net", "--mount-proc", "--kill-child"});
  CAPTURE(launcher);
  if (Run(TempFolder(), launcher + Words{"true"}).status != 0) return;
  Borrower target(launcher);
  const Stacks lent = target.Record({"-i", "1ms", "--fdtransfer"}).With("InKernel");
  CHECK(lent.total() == AboutCpuMs(300));
  CHECK(lent.Share("*read*_[k]") > 0.25);
  CHECK(target.LenderEnds());
  const Stacks alone = target.Record({"-i", "1ms"}).With("InKernel");
  CHECK(alone.total() > 0);
  CHECK(alone.With("*_[k]").total() == 0);
  target.host().CheckUnharmed();
}

TEST_CASE("fdtransfer: counters and breakpoints are lent, where asking for one would kill") {
  if (!CanTestLending()) return;
  Borrower target({Workload("confine"), "kill-perf"});
  CHECK(target.Record({"-e", "page-faults", "--fdtransfer"}).With("Touches").total() ==
        Around{kLentCount, 2});
#ifdef __x86_64__
  CHECK(target.Record({"-e", "Called", "--fdtransfer"}).WithLeaf("Called").total() == kLentCount);
#endif
  CHECK_THAT(target.Try({"start", "-e", "uprobe:Called", "--fdtransfer"}).err,
             HasText("uprobes are not lent"));
  CHECK(target.Try({"start", "-e", "NoSuchFunction", "--fdtransfer"}).status != 0);
  CHECK(target.Lender() == 0);
  target.host().CheckUnharmed();
}

TEST_CASE("fdtransfer: the lender ends with collect or the target, and may be killed") {
  if (!CanTestLending()) return;
  Borrower target;
  Process collect(target.host().here(), target.Line({"-i", "1ms", "--fdtransfer", "-f", kOut}));
  target.host().AwaitStatus("cpu every");
  target.host().Do("one");
  kill(collect.pid(), SIGINT);
  REQUIRE(collect.Finish().status == 0);
  CHECK(target.host().Written().With("InKernel").Share("*read*_[k]") > 0.25);
  CHECK(target.Lender() == 0);

  REQUIRE(target.Try({"start", "-i", "1ms", "--fdtransfer"}).status == 0);
  const pid_t lender = target.Lender();
  REQUIRE(lender != 0);
  kill(lender, SIGKILL);
  target.host().Do("two");
  REQUIRE(target.Try({"stop", "-f", kOut}).status == 0);
  CHECK(target.host().Written().With("InKernel").total() == AboutCpuMs(300));

  REQUIRE(target.Try({"start", "--fdtransfer"}).status == 0);
  CHECK(target.Lender() != 0);
  CHECK(target.host().process().Finish().status == 0);
  CHECK(target.LenderEnds());
}

TEST_CASE("fdtransfer: with no lender it warns, and the profile is taken") {
  const std::string option = GENERATE("fdtransfer", "fdtransfer=libprof.lender.gone");
  const auto [run, stacks] =
      RunProfiled(Preloaded(EveryMs(option), {Workload("cpu_burn"), "0.05"}));
  CHECK_THAT(run.err, HasText("warning: ") && HasText("fdtransfer"));
  CHECK(stacks.total() > 0);
}

TEST_CASE("fdtransfer: a resume does not ask whoever has taken the lender's name since") {
  const std::string name = absl::StrCat(kLenderPrefix, "test-", getpid());
  Host host(Preloaded("start,listen,fdtransfer=" + name, {Workload("phases"), "0.05"}));
  host.Do("first");
  host.Prof({"stop"});

  const int heir = socket(AF_UNIX, kLoanSocketType, 0);
  REQUIRE(AttachToName(bind, heir, name) == 0);
  REQUIRE(listen(heir, 1) == 0);
  host.Prof({"resume"});
  CHECK(accept4(heir, nullptr, nullptr, SOCK_CLOEXEC) == -1);
  close(heir);
}

}  // namespace
}  // namespace prof::live
