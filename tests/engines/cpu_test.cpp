#include <cmath>

#include "base/clock.h"
#include "base/perf_policy.h"
#include "base/random.h"
#include "engines/cpu/cpu_ledger.h"
#include "engines/cpu_timer.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

constexpr int64_t kTick = 4 * kMillisecond;

// The samples of a thread that runs for `life_ns`, with a timer that the kernel checks each tick.
uint32_t SimulateThread(int64_t life_ns, int64_t interval_ns, Random& random) {
  CpuLedger ledger{};
  int64_t expiry = ledger.Open(0, random.Fraction(), interval_ns, kTick);
  uint32_t count = 0;
  for (auto now = static_cast<int64_t>(random.Fraction() * kTick); now < life_ns; now += kTick) {
    if (now < expiry) continue;
    count += ledger.Take(now, interval_ns);
    expiry += ((now - expiry) / interval_ns + 1) * interval_ns;
  }
  return count;
}

TEST_CASE("Threads of any length get samples in proportion to their CPU time") {
  const int64_t interval = GENERATE(1, 4, 10, 20) * kMillisecond;
  const int64_t life = GENERATE(500, 2000, 7000, 100'000) * kMicrosecond;
  CAPTURE(interval, life);
  constexpr int kThreads = 40'000;
  Random random(7);
  double samples = 0;
  for (int i = 0; i < kThreads; ++i) samples += SimulateThread(life, interval, random);

  const double due = static_cast<double>(life) / static_cast<double>(interval);
  const double signals =
      static_cast<double>(life) * kThreads / static_cast<double>(std::max(interval, kTick));
  // See CpuLedger::Open. Ticks 4 ms apart cannot cover the last 2 ms of 10 evenly.
  const bool meets_uneven_part = interval == 10 * kMillisecond && life > 2 * kTick;
  CHECK(std::abs(samples / kThreads - due) <
        4 * due / std::sqrt(signals) + (meets_uneven_part ? 0.1 : 0));
}

TEST_CASE("A late signal claims every missed sample, once") {
  CpuLedger ledger{};
  ledger.Open(kSecond, 0, 10 * kMillisecond, kTick);
  CHECK(ledger.Take(kSecond - 1, 10 * kMillisecond) == 0);
  CHECK(ledger.Take(kSecond + 95 * kMillisecond, 10 * kMillisecond) == 10);
  CHECK(ledger.Take(kSecond + 99 * kMillisecond, 10 * kMillisecond) == 0);
}

TEST_CASE("Perf is the default only on kernels where its signals are harmless") {
  for (const char* good : {"6.12.24", "6.12.48+deb13-amd64", "6.15.0-rc3", "6.18.1", "7.0.0"}) {
    CHECK(WhyPerfIsRisky(good).empty());
  }
  for (const char* bad : {"", "4.18.0-553.el8", "6.8.0-41-generic", "6.12.9", "6.14.0", "6.17.2"}) {
    CHECK(!WhyPerfIsRisky(bad).empty());
  }
  CHECK(WhyKernelLacksPerfSignals("6.1.0-18-amd64").empty());
  CHECK_THAT(WhyKernelLacksPerfSignals("5.15.0"), HasText("5.18"));
}

TEST_CASE("Perf is avoided under seccomp, under a debugger, and when /proc cannot say") {
  CHECK(WhyPerfIsRiskyInThread("TracerPid:\t0\nSeccomp:\t0\nSeccomp_filters:\t0\n").empty());
  CHECK_THAT(WhyPerfIsRiskyInThread("TracerPid:\t0\nSeccomp:\t2\n"), HasText("seccomp"));
  CHECK_THAT(WhyPerfIsRiskyInThread("TracerPid:\t77\nSeccomp:\t0\n"), HasText("debugger"));
  CHECK(!WhyPerfIsRiskyInThread("").empty());
}

TEST_CASE("Only our own timers' signals carry a cookie") {
  siginfo_t info{};
  info.si_code = SI_TIMER;
  info.si_value.sival_ptr = &info;
  CHECK(!SignalCookie::OfTimer(info));
  info.si_value.sival_ptr =
      reinterpret_cast<void*>(SignalCookie{SignalCookie::kThreadCpu, 513}.Encode());
  CHECK(SignalCookie::OfTimer(info).value().thread_index == 513);
  info.si_code = SI_QUEUE;
  CHECK(!SignalCookie::OfTimer(info));
}

}  // namespace
}  // namespace prof
