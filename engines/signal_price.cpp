#include "engines/signal_price.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/perf_policy.h"
#include "engines/cpu_timer.h"
#include "engines/perf_ring.h"
#include "host/proc_files.h"
#include "host/signal_waits.h"
#include "host/signals.h"
#include "host/thread_registry.h"

namespace prof {
namespace {

constexpr size_t kTrialSignals = 7;
constexpr size_t kTrialSwitches = 21;
constexpr int64_t kTrialPeriod = 150 * kMicrosecond;
constexpr int64_t kLongestTrial = 20 * kMillisecond;
constexpr SignalCookie kPriceCookie{SignalCookie::kPriceTrial, 0};

// A forked child keeps these. They are -1 until the first attempt.
constinit std::atomic<int64_t> plain_price_ns{-1};
constinit std::atomic<int64_t> perf_price_ns{-1};
constinit std::atomic<int64_t> switch_price_ns{0};
constinit std::atomic<uint32_t> priced_signals{0};

bool OnPricedSignal(const siginfo_t& info, ucontext_t& /*context*/) noexcept {
  const std::optional<SignalCookie> cookie = SignalCookie::Decode(OwnSignalValue(info));
  if (!cookie || cookie->owner != SignalCookie::kPriceTrial) return false;
  priced_signals.fetch_add(1);
  return true;
}

bool ListenFor(int signo) {
  return IsHandledByUs(signo) && (CollectedSignals() & SetOf(signo)) == 0 &&
         ClaimSignal(signo, SignalUse::kSampling, OnPricedSignal).ok();
}

int64_t MedianOf(std::vector<int64_t> times) {
  std::ranges::sort(times);
  return times.empty() ? 0 : times[times.size() / 2];
}

// The CPU time of a sleep.
int64_t TimeSwitches() {
  std::vector<int64_t> times(kTrialSwitches);
  const timespec nap = ToTimespec(20 * kMicrosecond);
  for (int64_t& time : times) {
    time = -ReadClock(CLOCK_THREAD_CPUTIME_ID);
    nanosleep(&nap, nullptr);
    time += ReadClock(CLOCK_THREAD_CPUTIME_ID);
  }
  return MedianOf(std::move(times));
}

// The median time of a turn of a loop that had a signal, or 0 if none came. `end` ends their
// source.
int64_t TimeSignals(int signo, absl::FunctionRef<void()> turn, absl::FunctionRef<void()> end) {
  std::vector<int64_t> gaps;
  gaps.reserve(kTrialSignals);
  sigset_t one;
  sigset_t before;
  sigemptyset(&one);
  sigaddset(&one, signo);
  pthread_sigmask(SIG_UNBLOCK, &one, &before);
  const int64_t start_ns = MonotonicNanos();
  for (int64_t last_ns = start_ns;
       gaps.size() < kTrialSignals && last_ns - start_ns < kLongestTrial;) {
    const uint32_t seen = priced_signals.load();
    turn();
    const bool was_signalled = priced_signals.load() != seen;
    const int64_t now_ns = MonotonicNanos();
    if (was_signalled) gaps.push_back(now_ns - last_ns);
    last_ns = now_ns;
  }
  end();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return MedianOf(std::move(gaps));
}

}  // namespace

SignalPrices KnownSignalPrices() noexcept {
  const int64_t plain_ns = std::max<int64_t>(plain_price_ns.load(), 0);
  return {plain_ns, std::max(plain_ns, perf_price_ns.load()), switch_price_ns.load()};
}

void MeasurePlainSignal(int signo) {
  if (plain_price_ns.load() >= 0) return;
  plain_price_ns.store(0);
  CpuTimer timer{};
  if (!ListenFor(signo) || !timer.CreateForThread(CurrentTid(), signo, kPriceCookie)) return;
  plain_price_ns.store(TimeSignals(signo, [&] { timer.Fire(); }, [&] { timer.Delete(); }));
}

void MeasurePerfClock() {
  if (perf_price_ns.load() >= 0) return;
  perf_price_ns.store(0);
  if (!WhyPerfIsRisky(KernelRelease()).empty() ||
      !WhyPerfIsRiskyInThread(ReadThreadStatus()).empty() || !ListenFor(SIGTRAP)) {
    return;
  }
  const int64_t bare_ns = TimeSwitches();
  PerfRing::Page* const silent = PerfRing::Open(PerfSampling::OfCpuTime(kSecond), 0, kPriceCookie);
  if (silent == nullptr) return;
  // Our clock has only the way in. The way out, which undoes it, is charged to whoever runs next.
  switch_price_ns.store(2 * std::max<int64_t>(TimeSwitches() - bare_ns, 0));
  PerfRing::Close(silent);

  PerfRing::Page* const event =
      PerfRing::Open(PerfSampling::OfCpuTime(kTrialPeriod), 0, kPriceCookie);
  if (event == nullptr) return;
  const auto spin = [] {
    for (int reading = 0; reading < 8; ++reading) MonotonicNanos();
  };
  perf_price_ns.store(TimeSignals(SIGTRAP, spin, [&] { PerfRing::Close(event); }));
}

}  // namespace prof
