#include "host/signal_waits.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <dirent.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstring>

#include "base/clock.h"
#include "base/proc_text.h"
#include "base/saved_errno.h"
#include "host/exec_hook.h"
#include "host/gettid.h"
#include "host/hooks.h"
#include "host/syscall_hook.h"

// A cancelled thread unwinds through these hooks, so they are not noexcept and have no destructors.

namespace prof {
namespace {

using Mask = const sigset_t*;
using Timeout = const timespec*;

constinit std::atomic<SignalSet> collected{0};
constinit std::atomic<SignalSet> kept_from_signalfds{0};
constinit std::atomic<bool> is_idle{false};

int (*real_sigwait)(Mask, int*) = nullptr;
int (*real_sigwaitinfo)(Mask, siginfo_t*) = nullptr;
int (*real_sigtimedwait)(Mask, siginfo_t*, Timeout) = nullptr;
int (*real_signalfd)(int, Mask, int) = nullptr;
int (*real_sigpending)(sigset_t*) = nullptr;
int (*real_sigsuspend)(Mask) = nullptr;
int (*real_ppoll)(pollfd*, nfds_t, Timeout, Mask) = nullptr;
int (*real_ppoll_chk)(pollfd*, nfds_t, Timeout, Mask, size_t) = nullptr;
int (*real_pselect)(int, fd_set*, fd_set*, fd_set*, Timeout, Mask) = nullptr;
int (*real_epoll_pwait)(int, epoll_event*, int, int, Mask) = nullptr;
int (*real_epoll_pwait2)(int, epoll_event*, int, Timeout, Mask) = nullptr;

SignalSet FromLibc(const void* set) noexcept {
  SignalSet bits = 0;
  if (set != nullptr) memcpy(&bits, set, sizeof bits);
  return bits;
}

sigset_t ToLibc(SignalSet bits) noexcept {
  sigset_t set{};
  memcpy(&set, &bits, sizeof bits);
  return set;
}

bool HasOurs(const void* set) noexcept { return (FromLibc(set) & SamplingSignals()) != 0; }

int WaitInKernel(Mask set, siginfo_t* info, Timeout timeout) {
  return static_cast<int>(RealSyscall(SYS_rt_sigtimedwait, reinterpret_cast<long>(set),
                                      reinterpret_cast<long>(info), reinterpret_cast<long>(timeout),
                                      sizeof(SignalSet), 0));
}

int WaitForHostSignal(decltype(real_sigtimedwait) wait, Mask set, siginfo_t* info,
                      Timeout timeout) {
  const int64_t start_ns = MonotonicNanos();
  siginfo_t taken;
  int signo = wait(set, &taken, timeout);
  while (signo > 0 && OwnSignalValue(taken) != 0) {
    if (timeout == nullptr || timeout->tv_sec > INT32_MAX) {
      signo = wait(set, &taken, timeout);
      continue;
    }
    const int64_t end_ns = start_ns + timeout->tv_sec * kSecond + timeout->tv_nsec;
    const timespec left = ToTimespec(std::max<int64_t>(end_ns - MonotonicNanos(), 0));
    signo = wait(set, &taken, &left);
  }
  if (signo > 0 && info != nullptr) *info = taken;
  return signo;
}

int HookedSigtimedwait(Mask set, siginfo_t* info, Timeout timeout) {
  if (!HasOurs(set)) return real_sigtimedwait(set, info, timeout);
  return WaitForHostSignal(real_sigtimedwait, set, info, timeout);
}

int HookedSigwaitinfo(Mask set, siginfo_t* info) {
  if (!HasOurs(set)) return real_sigwaitinfo(set, info);
  return WaitForHostSignal(real_sigtimedwait, set, info, nullptr);
}

int HookedSigwait(Mask set, int* signo) {
  if (!HasOurs(set)) return real_sigwait(set, signo);
  while (true) {
    const int taken = WaitForHostSignal(real_sigtimedwait, set, nullptr, nullptr);
    if (taken > 0) {
      *signo = taken;
      return 0;
    }
    if (errno != EINTR) return errno;
  }
}

// A set of most signals was filled wholesale, and can do without ours. In a smaller one the host
// means each, and it is for us to move.
SignalSet NarrowForSignalfd(SignalSet wanted) noexcept {
  constexpr int kMostSignals = 20;
  const bool is_wholesale = std::popcount(static_cast<uint32_t>(wanted)) >= kMostSignals;
  const SignalSet kept = is_wholesale ? wanted & SamplingSignals() & ~collected.load() : 0;
  kept_from_signalfds.fetch_or(kept);
  collected.fetch_or(wanted & ~kept);
  for (SignalSet left = wanted & ~kept & SamplingSignals(); left != 0; left &= left - 1) {
    DiscardOwnSignals(std::countr_zero(left) + 1);
  }
  return wanted & ~kept;
}

int HookedSignalfd(int fd, Mask mask, int flags) {
  if (mask == nullptr) return real_signalfd(fd, mask, flags);
  const sigset_t narrowed = ToLibc(NarrowForSignalfd(FromLibc(mask)));
  return real_signalfd(fd, &narrowed, flags);
}

int HookedSigpending(sigset_t* pending) {
  if (real_sigpending(pending) != 0) return -1;
  for (SignalSet left = FromLibc(pending) & SamplingSignals(); left != 0; left &= left - 1) {
    const int signo = std::countr_zero(left) + 1;
    if (!DiscardOwnSignals(signo)) sigdelset(pending, signo);
  }
  return 0;
}

// Our signals that are blocked now, and so may be pending, and that would end a wait under `mask`.
SignalSet WouldInterrupt(Mask mask) noexcept {
  if (is_idle.load()) return 0;
  const SignalSet admitted = mask != nullptr ? SamplingSignalsOfOursAlone() & ~FromLibc(mask) : 0;
  SignalSet blocked = 0;
  if (admitted != 0) syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &blocked, sizeof blocked);
  return admitted & blocked;
}

template <auto& kReal, typename... Before>
[[gnu::noinline]] int WaitWithMask(Before... before, SignalSet bits) {
  const sigset_t mask = ToLibc(bits);
  return kReal(before..., &mask);
}

template <auto& kReal, typename... Before>
struct MaskedWait {
  static int Call(Before... before, Mask mask) {
    const SignalSet unwanted = WouldInterrupt(mask);
    if (unwanted == 0) return kReal(before..., mask);
    return WaitWithMask<kReal, Before...>(before..., FromLibc(mask) | unwanted);
  }
};

using Sigsuspend = MaskedWait<real_sigsuspend>;
using Ppoll = MaskedWait<real_ppoll, pollfd*, nfds_t, Timeout>;
using Pselect = MaskedWait<real_pselect, int, fd_set*, fd_set*, fd_set*, Timeout>;
using EpollPwait = MaskedWait<real_epoll_pwait, int, epoll_event*, int, int>;
using EpollPwait2 = MaskedWait<real_epoll_pwait2, int, epoll_event*, int, Timeout>;

int HookedPpollChk(pollfd* fds, nfds_t count, Timeout timeout, Mask mask, size_t bytes) {
  if (bytes / sizeof *fds < count) return real_ppoll_chk(fds, count, timeout, mask, bytes);
  return Ppoll::Call(fds, count, timeout, mask);
}

struct KernelAction {
  void (*handler)(int);
  uint64_t flags;
  void (*restorer)();
  SignalSet mask;
};

int SetKernelAction(int signo, const KernelAction* wanted, KernelAction* previous) {
  struct sigaction action{};
  if (wanted != nullptr) {
    action.sa_handler = wanted->handler;
    action.sa_flags = static_cast<int>(wanted->flags);
    action.sa_restorer = wanted->restorer;
    action.sa_mask = ToLibc(wanted->mask);
  }
  if (SetHostAction(signo, wanted != nullptr ? &action : nullptr, &action) != 0) return -1;
  if (previous != nullptr) {
    *previous = {action.sa_handler, static_cast<unsigned>(action.sa_flags), action.sa_restorer,
                 FromLibc(&action.sa_mask)};
  }
  return 0;
}

long SignalSyscall(long number, long a, long b, long c, long d, long e) {
  constexpr long kSetSize = sizeof(SignalSet);
  const auto signo = static_cast<int>(a);
  if (number == SYS_rt_sigaction && d == kSetSize && signo > 0 && signo <= 64 &&
      (signo == SIGSEGV || signo == SIGBUS || (SamplingSignals() & SetOf(signo)) != 0)) {
    return SetKernelAction(signo, reinterpret_cast<const KernelAction*>(b),
                           reinterpret_cast<KernelAction*>(c));
  }
  if (number == SYS_rt_sigtimedwait && d == kSetSize && HasOurs(reinterpret_cast<void*>(a))) {
    return WaitForHostSignal(WaitInKernel, reinterpret_cast<Mask>(a),
                             reinterpret_cast<siginfo_t*>(b), reinterpret_cast<Timeout>(c));
  }
  if (number == SYS_signalfd4 && c == kSetSize && b != 0) {
    const SignalSet narrowed = NarrowForSignalfd(FromLibc(reinterpret_cast<void*>(b)));
    return RealSyscall(number, a, reinterpret_cast<long>(&narrowed), c, d, 0);
  }
  const bool is_exec = number == SYS_execve || number == SYS_execveat;
  const SignalSet exposed = is_exec ? PrepareForExec() : 0;
  const long result = RealSyscall(number, a, b, c, d, e);
  CoverIgnoredSignals(exposed);
  return result;
}

auto SignalWaitHooks() noexcept {
  constexpr auto kLibc = Hook::kInLibc;
  return std::array{
      Hook("sigtimedwait", HookedSigtimedwait, &real_sigtimedwait, kLibc),
      Hook("sigwaitinfo", HookedSigwaitinfo, &real_sigwaitinfo, kLibc),
      Hook("sigwait", HookedSigwait, &real_sigwait, kLibc),
      Hook("signalfd", HookedSignalfd, &real_signalfd, kLibc),
      Hook("sigpending", HookedSigpending, &real_sigpending, kLibc),
      Hook("sigsuspend", Sigsuspend::Call, &real_sigsuspend, kLibc),
      Hook("ppoll", Ppoll::Call, &real_ppoll, kLibc),
      Hook("__ppoll_chk", HookedPpollChk, &real_ppoll_chk, kLibc),
      Hook("pselect", Pselect::Call, &real_pselect, kLibc),
      Hook("epoll_pwait", EpollPwait::Call, &real_epoll_pwait, kLibc),
      Hook("epoll_pwait2", EpollPwait2::Call, &real_epoll_pwait2, kLibc),
  };
}

SignalSet ReadSignalSet(const std::string& path, absl::string_view key) {
  SignalSet set = 0;
  return absl::SimpleHexAtoi(StatusField(ReadProcFile(path).value_or(""), key), &set) ? set : 0;
}

}  // namespace

void HookSignalWaits() {
  // The hook on pthread_create fails alike, and its owner reports that.
  InstallHooks(SignalWaitHooks()).IgnoreError();
  HookSyscalls({SYS_rt_sigaction, SYS_rt_sigtimedwait, SYS_signalfd4, SYS_execve, SYS_execveat},
               SignalSyscall);
}

bool DiscardOwnSignals(int signo) noexcept {
  const SavedErrno saved_errno;
  const sigset_t set = ToLibc(SetOf(signo));
  const timespec no_wait{};
  siginfo_t info{};
  if (WaitForHostSignal(WaitInKernel, &set, &info, &no_wait) != signo) return false;
  // Back to whom it was for, as far as that shows. Only the main thread may keep the sender's name.
  if (info.si_code != SI_USER && info.si_code != SI_QUEUE && info.si_code != SI_KERNEL) {
    syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), signo, &info);
  } else if (syscall(SYS_rt_sigqueueinfo, getpid(), signo, &info) != 0) {
    kill(getpid(), signo);
  }
  return true;
}

void StopGuardingSignalWaits() noexcept {
  for (SignalSet left = SamplingSignals(); left != 0; left &= left - 1) {
    if (const int signo = std::countr_zero(left) + 1; IsBlockedHere(signo))
      DiscardOwnSignals(signo);
  }
  is_idle.store(true);
}

SignalSet CollectedSignals() noexcept { return collected.load(); }

void LookForSignalfds() {
  // A process may have very many descriptors, and a signalfd is of use only for blocked signals.
  constexpr SignalSet kOfInterest =
      SetOf(SIGTRAP) | SetOf(SIGVTALRM) | SetOf(SIGPROF) | SetOf(kQueuedTimerSignal);
  if ((ReadSignalSet("/proc/self/status", "SigBlk") & kOfInterest) == 0) return;
  DIR* const folder = opendir("/proc/self/fd");
  if (folder == nullptr) return;
  while (const dirent* entry = readdir(folder)) {
    std::array<char, 32> link{};
    if (readlink(absl::StrCat("/proc/self/fd/", entry->d_name).c_str(), link.data(),
                 link.size() - 1) > 0 &&
        strcmp(link.data(), "anon_inode:[signalfd]") == 0) {
      collected.fetch_or(
          ReadSignalSet(absl::StrCat("/proc/self/fdinfo/", entry->d_name), "sigmask"));
    }
  }
  closedir(folder);
}

SignalSet SignalsKeptFromSignalfds() noexcept { return kept_from_signalfds.load(); }

uintptr_t BehindSignalWaitHook(uintptr_t function) noexcept {
  for (const Hook& hook : SignalWaitHooks()) {
    if (hook.replacement == function) memcpy(&function, hook.original, sizeof function);
  }
  return function;
}

}  // namespace prof
