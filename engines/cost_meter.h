// Adds up the time that each engine takes in the host's threads and in the monitor.
// Context: safe in a signal handler or hook. Threads: any.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>

#include "base/clock.h"
#include "profile/event.h"

namespace prof {

class CostMeter {
 public:
  // One engine's totals so far.
  struct alignas(64) Account {
    std::atomic<int64_t> handlers_ns{0};
    std::atomic<int64_t> hooks_ns{0};
    std::atomic<int64_t> monitor_ns{0};
    std::atomic<int64_t> plain_signals{0};
    std::atomic<int64_t> clock_signals{0};  // From perf's clock, which has an interrupt of its own.
    std::atomic<int64_t> perf_switches{0};  // Context switches of threads that have that clock.
  };

  // Times its own life.
  class Spell {
   public:
    Spell(std::atomic<int64_t>& total_ns, int64_t stands_for) noexcept
        : total_ns_(total_ns),
          stands_for_(stands_for),
          start_ns_(stands_for == 0 ? 0 : MonotonicNanos()) {}
    Spell(const Spell&) = delete;
    Spell& operator=(const Spell&) = delete;
    ~Spell() {
      if (stands_for_ == 0) return;
      total_ns_.fetch_add(stands_for_ * std::min(MonotonicNanos() - start_ns_, kLongestNs),
                          std::memory_order_relaxed);
    }

   private:
    // Longer than the deepest walk: the thread was switched out. Its CPU clock would know, but
    // takes a system call.
    static constexpr int64_t kLongestNs = 300 * kMicrosecond;

    std::atomic<int64_t>& total_ns_;
    const int64_t stands_for_;
    const int64_t start_ns_;
  };

  [[nodiscard]] Spell InHandler(EventKind kind, int signo, bool is_perf_clock = false) noexcept {
    Account& account = Of(kind);
    (is_perf_clock ? account.clock_signals : account.plain_signals)
        .fetch_add(1, std::memory_order_relaxed);
    if (last_signal() != signo) last_signal_.store(signo, std::memory_order_relaxed);
    return {account.handlers_ns, 1};
  }
  [[nodiscard]] Spell InHook(EventKind kind) noexcept { return {Of(kind).hooks_ns, 1}; }
  // Times only some calls, for work that is not much more than reading the clock twice.
  [[nodiscard]] Spell InShortHook(EventKind kind) noexcept { return {Of(kind).hooks_ns, Draw()}; }

  Account& Of(EventKind kind) noexcept { return accounts_[static_cast<size_t>(kind)]; }
  // 0 before the first.
  int last_signal() const noexcept { return last_signal_.load(std::memory_order_relaxed); }

 private:
  // Mostly 0, and 1 on average.
  static int64_t Draw() noexcept;

  std::array<Account, kEventKindCount> accounts_;
  std::atomic<int> last_signal_{0};
};

}  // namespace prof
