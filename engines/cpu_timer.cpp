#include "engines/cpu_timer.h"

#include <absl/strings/str_cat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "base/proc_text.h"
#include "host/proc_files.h"
#include "host/signal_waits.h"
#include "host/signals.h"

// The system calls are made directly, because libc's wrappers may allocate.

namespace prof {
namespace {

bool IsOutOfReach(int signo) {
  return (CollectedSignals() & SetOf(signo)) != 0 || IsTakenOver(signo);
}

}  // namespace

std::optional<SignalCookie> SignalCookie::Decode(uint64_t bits) noexcept {
  if (bits >> 32 != kOwnSignalMark) return std::nullopt;
  return SignalCookie{static_cast<Owner>(bits >> 16 & 0xffff), static_cast<uint16_t>(bits)};
}

std::optional<SignalCookie> SignalCookie::OfTimer(const siginfo_t& info) noexcept {
  return info.si_code == SI_TIMER ? Decode(OwnSignalValue(info)) : std::nullopt;
}

uint64_t SignalCookie::Encode() const noexcept {
  return kOwnSignalMark << 32 | uint64_t{owner} << 16 | thread_index;
}

bool CpuTimer::Create(clockid_t clock, sigevent& event, SignalCookie cookie) noexcept {
  event.sigev_value.sival_ptr = reinterpret_cast<void*>(cookie.Encode());
  exists_ = syscall(SYS_timer_create, clock, &event, &id_) == 0;
  return exists_;
}

bool CpuTimer::CreateForThread(pid_t tid, int signo, SignalCookie cookie) noexcept {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = signo;
#ifdef sigev_notify_thread_id
  event.sigev_notify_thread_id = tid;
#else
  event._sigev_un._tid = tid;
#endif
  return Create(ThreadCpuClock(tid), event, cookie);
}

bool CpuTimer::CreateForProcess(int signo, SignalCookie cookie) noexcept {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = signo;
  return Create(CLOCK_PROCESS_CPUTIME_ID, event, cookie);
}

void CpuTimer::Arm(int64_t first_after_ns, int64_t interval_ns) const noexcept {
  // A first expiry of zero would disarm it.
  const itimerspec times{ToTimespec(interval_ns), ToTimespec(std::max<int64_t>(first_after_ns, 1))};
  syscall(SYS_timer_settime, id_, 0, &times, nullptr);
}

void CpuTimer::Fire() const noexcept {
  const itimerspec long_ago{{}, ToTimespec(1)};
  syscall(SYS_timer_settime, id_, TIMER_ABSTIME, &long_ago, nullptr);
}

void CpuTimer::Delete() noexcept {
  if (exists_) syscall(SYS_timer_delete, id_);
  exists_ = false;
}

int64_t TickNanos() noexcept {
  timespec resolution{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
  return std::max<int64_t>(resolution.tv_nsec, 1);
}

StatusOr<int> ChooseTimerSignal(int requested, TimerTarget target) {
  LookForSignalfds();
  if (requested != 0) {
    if (!IsOutOfReach(requested)) return requested;
    return Failure(absl::StrCat("signal=", requested,
                                ": the program reads it from a signalfd, or has taken it over"));
  }
  // While a standard signal of ours is pending for the process, the kernel drops one that is sent
  // to the host under the same number. Real-time signals queue, but a debugger stops at each.
  if (target == TimerTarget::kProcess && !IsOutOfReach(kQueuedTimerSignal) &&
      IsSignalUnused(kQueuedTimerSignal) && !ShowsDebugger(ReadThreadStatus())) {
    return kQueuedTimerSignal;
  }
  // One that the host also handles will do at a pinch: Go handles them all.
  using Test = bool (*)(int);
  for (const Test suits : {Test{IsHandledByUs}, Test{IsSignalUnused}, +[](int) { return true; }}) {
    // SIGPROF is second because other profilers, and the JDK's own CPU sampler, expect it.
    for (const int signo : {SIGVTALRM, SIGPROF, SIGSTKFLT}) {
      if (!IsOutOfReach(signo) && suits(signo)) return signo;
    }
  }
  return Failure(
      "the program reads SIGVTALRM, SIGPROF and SIGSTKFLT from a signalfd, or has taken them over; "
      "name a free signal with signal=");
}

}  // namespace prof
