#include "cli/live/perf_lender.h"

#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/abstract_socket.h"
#include "base/clock.h"
#include "base/retry.h"
#include "cli/attach/namespaces.h"
#include "cli/attach/other_process.h"
#include "cli/live/loan_terms.h"

namespace prof {
namespace {

// Longer than an attach can take.
constexpr int64_t kBorrowerWait = 120 * kSecond;
constexpr int kLenderLookMillis = 500;

// False if the target ended, or the deadline passed, first.
bool AwaitBorrower(const Descriptor& socket, const Target& target, int64_t deadline_ns) {
  while (MonotonicNanos() < deadline_ns && CheckAlive(target).ok()) {
    pollfd wanted{.fd = socket.get(), .events = POLLIN};
    if (poll(&wanted, 1, kLenderLookMillis) > 0) return true;
  }
  return false;
}

Descriptor AcceptTarget(const Descriptor& listener, const Target& target) {
  const int64_t deadline_ns = MonotonicNanos() + kBorrowerWait;
  while (AwaitBorrower(listener, target, deadline_ns)) {
    Descriptor client(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    ucred peer{};
    socklen_t length = sizeof peer;
    if (client && getsockopt(client.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
        peer.pid == target.pid) {
      return client;
    }
  }
  return Descriptor();
}

bool SendLoan(const Descriptor& client, const Descriptor& lent, LoanReply error) {
  iovec body{&error, sizeof error};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr reply{};
  reply.msg_iov = &body;
  reply.msg_iovlen = 1;
  if (lent) {
    reply.msg_control = control.data();
    reply.msg_controllen = control.size();
    cmsghdr* const header = CMSG_FIRSTHDR(&reply);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof(int));
    const int number = lent.get();
    memcpy(CMSG_DATA(header), &number, sizeof number);
  }
  return sendmsg(client.get(), &reply, MSG_NOSIGNAL) == sizeof error;
}

void LendUntilHangUp(Descriptor listener, const Target& target, LoanTerms& terms) {
  const Descriptor client = AcceptTarget(listener, target);
  listener = Descriptor();
  while (client && AwaitBorrower(client, target, INT64_MAX)) {
    LoanRequest request;
    if (recv(client.get(), &request, sizeof request, MSG_TRUNC) != sizeof request) return;
    const Descriptor lent = terms.Grant(request);
    if (!SendLoan(client, lent, lent ? 0 : errno)) return;
  }
}

// So that it holds up no terminal, pipe or mount.
void LeaveParentsWorld(int kept, int also_kept) {
  setsid();
  prctl(PR_SET_NAME, "prof-lender");
  [[maybe_unused]] const int moved = chdir("/");
  for (const int descriptor : ListIds("/proc/self/fd")) {
    if (descriptor != kept && descriptor != also_kept) close(descriptor);
  }
}

}  // namespace

PerfLender::~PerfLender() {
  if (child_ <= 0) return;
  kill(child_, SIGKILL);
  RetryOnSignal([&] { return waitpid(child_, nullptr, 0); });
}

StatusOr<std::string> PerfLender::Start(const Target& target, const Config& config, bool may_stay) {
  const StatusOr<std::unique_ptr<LoanTerms>> terms = LoanTerms::DrawUp(target, config);
  if (!terms.ok()) return terms.status();
  StatusOr<Descriptor> listener = UnixSocketNear(target, kLoanSocketType);
  if (!listener.ok()) return listener.status();
  uint64_t random = 0;
  if (getrandom(&random, sizeof random, 0) < 0) return ErrnoToStatus(errno, "getrandom");
  std::string name = absl::StrCat(kLenderPrefix, absl::Hex(random, absl::kZeroPad16));
  if (AttachToName(bind, listener->get(), name) != 0 || listen(listener->get(), SOMAXCONN) != 0) {
    return ErrnoToStatus(errno, "cannot open a socket");
  }

  const pid_t parent = getpid();
  child_ = fork();
  if (child_ < 0) return ErrnoToStatus(errno, "cannot start a process");
  if (child_ > 0) return name;
  if (may_stay || (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)) {
    LeaveParentsWorld(listener->get(), (*terms)->descriptor());
    LendUntilHangUp(*std::move(listener), target, **terms);
  }
  _exit(0);
}

}  // namespace prof
