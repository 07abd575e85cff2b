#include "cli/live/perf_lender.h"

#include <linux/hw_breakpoint.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <string>

#include "base/abstract_socket.h"
#include "cli/live/loan_terms.h"
#include "control/parse_options.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

// Becomes `sleep` when it is told to.
class IdleChild {
 public:
  IdleChild() {
    REQUIRE(pipe(gate_.data()) == 0);
    pid_ = fork();
    REQUIRE(pid_ >= 0);
    if (pid_ > 0) return;
    close(gate_[1]);
    if (char word = 0; read(gate_[0], &word, 1) == 1) execlp("sleep", "sleep", "60", nullptr);
    _exit(1);
  }
  IdleChild(const IdleChild&) = delete;
  IdleChild& operator=(const IdleChild&) = delete;
  ~IdleChild() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
    for (const int end : gate_) close(end);
  }

  pid_t pid() const { return pid_; }
  Target target() const {
    const StatusOr<Target> found = FindTarget(std::to_string(pid_));
    INFO(found.status().message());
    REQUIRE(found.ok());
    return *found;
  }
  void Exec() const {
    REQUIRE(write(gate_[1], "", 1) == 1);
    while (target().name.find("sleep") == std::string::npos) usleep(1000);
  }

 private:
  std::array<int, 2> gate_{};
  pid_t pid_ = 0;
};

TEST_CASE("a lender opens its own event alone, for the target's threads and program alone") {
  const IdleChild child;
  const auto terms = LoanTerms::DrawUp(child.target(), ParseOptions("start,alluser").config);
  if (!terms.ok()) {
    WARN("not run: " << terms.status().message());
    return;
  }
  LoanTerms& lender = **terms;
  CHECK(lender.Grant({.tid = child.pid()}).get() >= 0);
  for (const pid_t stranger : {getpid(), 0, -1}) CHECK(lender.Grant({.tid = stranger}).get() < 0);
  CHECK(lender.Grant({.tid = child.pid(), .cpu = 0}).get() < 0);
  CHECK(lender.Grant({.what = LoanRequest::kKernelSymbols}).get() < 0);
  child.Exec();
  CHECK(lender.Grant({.tid = child.pid()}).get() < 0);
}

TEST_CASE("a lender sets no other kind of breakpoint, and none in the kernel") {
  static const int64_t kWatched = 0;
  const IdleChild child;
  const auto terms = LoanTerms::DrawUp(child.target(), ParseOptions("start,event=mem:x:w").config);
  if (!terms.ok()) {
    WARN("not run: " << terms.status().message());
    return;
  }
  const auto grants = [&](uint64_t address, uint32_t access) {
    return (*terms)
               ->Grant({.tid = child.pid(), .address = address, .length = 8, .access = access})
               .get() >= 0;
  };
  const auto own = reinterpret_cast<uintptr_t>(&kWatched);
  if (!grants(own, HW_BREAKPOINT_W)) {
    WARN("not run: there are no breakpoints here");
    return;
  }
  CHECK_FALSE(grants(own, HW_BREAKPOINT_RW));
  CHECK_FALSE(grants(0xffffffff81000000, HW_BREAKPOINT_W));
}

TEST_CASE("a lender hangs up on any process but its target") {
  const IdleChild child;
  PerfLender lender;
  const StatusOr<std::string> name =
      lender.Start(child.target(), ParseOptions("start,alluser").config, /*may_stay=*/false);
  if (!name.ok()) {
    WARN("not run: " << name.status().message());
    return;
  }
  const Descriptor stranger(socket(AF_UNIX, kLoanSocketType, 0));
  REQUIRE(AttachToName(connect, stranger.get(), *name) == 0);
  const LoanRequest request{.tid = child.pid()};
  send(stranger.get(), &request, sizeof request, MSG_NOSIGNAL);
  pollfd wanted{.fd = stranger.get(), .events = POLLIN};
  REQUIRE(poll(&wanted, 1, 60'000) == 1);
  LoanReply reply = 0;
  CHECK(recv(stranger.get(), &reply, sizeof reply, 0) <= 0);
}

}  // namespace
}  // namespace prof
