#include "engines/counter/feedback_trial.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <utility>

#include "base/mapped_array.h"
#include "engines/perf_ring.h"
#include "host/fork.h"
#include "host/signal_waits.h"
#include "host/signals.h"
#include "host/thread_registry.h"

namespace prof {
namespace {

constexpr size_t kProvocations = 8;
constexpr int kEndless = 1000;  // Signals.

PROF_WIPED_AT_FORK std::atomic<int> trial_signals{0};

bool OnTrialSignal(const siginfo_t& info, ucontext_t& context) noexcept {
  const std::optional<SignalCookie> cookie = SignalCookie::Decode(OwnSignalValue(info));
  if (!cookie || cookie->owner != SignalCookie::kCounterTrial) return false;
  if (trial_signals.fetch_add(1) >= kEndless) sigaddset(&context.uc_sigmask, SIGTRAP);
  return true;
}

}  // namespace

StatusOr<bool> FeedsOnOwnSignal(PerfSampling sampling, PerfLoan* loan) {
  if (Status status = ClaimSignal(SIGTRAP, SignalUse::kSampling, OnTrialSignal); !status.ok()) {
    return status;
  }
  const MappedArray<char> untouched(kProvocations * getpagesize());
  constexpr SignalCookie kCookie{SignalCookie::kCounterTrial, 0};
  const PerfSampling faults{{.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS},
                            1,
                            /*user_only=*/true};
  // First as it will be used, since the kernel may refuse that CPU.
  PerfRing::Page* event = PerfLoan::OpenRing(loan, sampling, 0, kCookie);
  if (event == nullptr) return ErrnoToStatus(errno, "perf_event_open");
  if (std::exchange(sampling.cpu, -1) >= 0) {
    PerfRing::Close(std::exchange(event, PerfLoan::OpenRing(loan, sampling, 0, kCookie)));
  }
  PerfRing::Page* const provoker = loan == nullptr ? PerfRing::Open(faults, 0, kCookie) : nullptr;
  // A lender gives no event but the one that was asked for.
  CpuTimer timer{};
  if (loan != nullptr) timer.CreateForThread(CurrentTid(), SIGTRAP, kCookie);

  sigset_t trap;
  sigemptyset(&trap);
  sigaddset(&trap, SIGTRAP);
  trial_signals.store(0);
  pthread_sigmask(SIG_UNBLOCK, &trap, nullptr);
  for (size_t at = 0; at < untouched.size(); at += getpagesize()) {
    *static_cast<volatile char*>(&untouched[at]) = 1;
    if (timer.exists()) timer.Fire();
  }
  pthread_sigmask(SIG_BLOCK, &trap, nullptr);
  timer.Delete();
  PerfRing::Close(provoker);
  PerfRing::Close(event);
  DiscardOwnSignals(SIGTRAP);
  return trial_signals.load() >= kEndless;
}

}  // namespace prof
