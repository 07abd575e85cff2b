#include "engines/perf_loan.h"

#include <absl/strings/str_cat.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <exception>
#include <set>
#include <utility>

#include "base/abstract_socket.h"
#include "base/clock.h"
#include "base/retry.h"
#include "engines/perf_rehearsal.h"
#include "host/confinement.h"
#include "host/fork.h"
#include "host/thread_registry.h"
#include "stacks/kernel/kernel_namer.h"

namespace prof {
namespace {

// A thread of the host may be waiting to start. This can happen only once.
constexpr int64_t kLenderWait = 3 * kSecond;

// Recordings start one at a time.
PROF_WIPED_AT_FORK std::set<std::string>* spent_lenders = nullptr;

// A lender answers once. Anybody may then take its name, and a resume or a restart would ask again.
bool IsFirstUseOfLender(const std::string& lender) {
  if (spent_lenders == nullptr) spent_lenders = new std::set<std::string>;
  return spent_lenders->insert(lender).second;
}

}  // namespace

std::unique_ptr<PerfLoan> PerfLoan::Take(const std::string& lender, Log& log) {
  if (lender.empty()) return nullptr;
  auto loan = std::make_unique<PerfLoan>();
  const std::string risk =
      IsFirstUseOfLender(lender) ? WhyBorrowingPerfIsFatal() : "the prof that lent them has ended";
  Status status = risk.empty() ? loan->thread_.Start() : Failure(risk);
  if (status.ok()) {
    CountNetworkCallsAsOurs();
    loan->is_running_ = true;
    status = Failure("out of memory");
    loan->thread_.Run([&] {
      try {
        status = loan->Connect(lender);
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      }
    });
  }
  if (status.ok()) return loan;
  log.Warn(absl::StrCat("fdtransfer: no perf events are lent: ", status.message()));
  return nullptr;
}

Status PerfLoan::Connect(const std::string& lender) {
  if (!OwnsDescriptorTable()) return Failure("our threads cannot have descriptors of their own");
  socket_ = socket(AF_UNIX, kLoanSocketType, 0);
  if (socket_ < 0 || AttachToName(connect, socket_, lender) != 0)
    return ErrnoToStatus(errno, "the prof that lent them has ended; connect");
  // Now, since the last frames are named after the loan has ended.
  if (const int symbols = Ask({.what = LoanRequest::kKernelSymbols}); symbols >= 0) {
    OfferKernelSymbols(symbols);
    close(symbols);
  }
  return socket_ >= 0 ? OkStatus() : Failure("prof does not answer");
}

int PerfLoan::Ask(const LoanRequest& request) {
  LoanReply error = 0;
  iovec body{&error, sizeof error};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr reply{};
  reply.msg_iov = &body;
  reply.msg_iovlen = 1;
  reply.msg_control = control.data();
  reply.msg_controllen = control.size();
  pollfd wanted{.fd = socket_, .events = POLLIN};
  const timespec wait = ToTimespec(kLenderWait);
  if (socket_ < 0 || send(socket_, &request, sizeof request, MSG_NOSIGNAL) != sizeof request ||
      RetryOnSignal([&] { return ppoll(&wanted, 1, &wait, nullptr); }) != 1 ||
      recvmsg(socket_, &reply, MSG_CMSG_CLOEXEC) != sizeof error) {
    HangUp();
    errno = ENOTCONN;
    return -1;
  }
  int descriptor = -1;
  const cmsghdr* const header = CMSG_FIRSTHDR(&reply);
  if (header != nullptr && header->cmsg_type == SCM_RIGHTS)
    memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
  errno = error != 0 ? error : EMFILE;
  return descriptor;
}

void PerfLoan::HangUp() {
  if (socket_ >= 0) close(std::exchange(socket_, -1));
}

PerfRing::Page* PerfLoan::OpenRing(PerfLoan* loan, const PerfSampling& sampling, pid_t tid,
                                   SignalCookie cookie, size_t pages) {
  if (loan == nullptr) return PerfRing::Open(sampling, tid, cookie, pages);
  const LoanRequest request{.tid = tid != 0 ? tid : CurrentTid(),
                            .cookie = cookie.Encode(),
                            .address = sampling.event.bp_addr,
                            .length = sampling.event.bp_len,
                            .access = sampling.event.bp_type,
                            .cpu = sampling.cpu};
  PerfRing::Page* page = nullptr;
  int error = ENOTCONN;
  if (const std::lock_guard lock(loan->mutex_); loan->is_running_) {
    loan->thread_.Run([&] {
      page = PerfRing::Map(loan->Ask(request), pages);
      error = errno;
    });
  }
  errno = error;
  return page;
}

void PerfLoan::End() {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(is_running_, false)) return;
  thread_.Run([&] { HangUp(); });
  thread_.Stop();
}

}  // namespace prof
