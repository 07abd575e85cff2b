// Decides how many samples a signal stands for, from the thread's own CPU clock.
// Context: safe in a signal handler. Threads: any. All zero is a valid value.
//
// Signals can be late, merged or lost, and perf's clock is not quite the scheduler's. So a signal
// only says when to look: the count is the number of sample times that the clock has passed.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

namespace prof {

class CpuLedger {
 public:
  // Starts at `cpu_ns` on the thread's clock, and returns the delay for its timer. A random phase
  // gives a short thread its fair chance.
  //
  // A timer fires only on a tick, so each tick must stand for a whole tick's worth of time, even
  // one that finds a thread just begun. With a long interval the phase is rounded down to a tick.
  // With a short one the timer fires on the first tick, and Take() makes up the part before the
  // start.
  // A long interval that is no multiple of the tick leaves an error of up to tick / (4 x interval)
  // samples for each thread, which does not grow with its life.
  int64_t Open(int64_t cpu_ns, double random_fraction, int64_t interval_ns,
               int64_t tick_ns) noexcept {
    auto phase = static_cast<int64_t>(random_fraction * static_cast<double>(interval_ns));
    offset_ns_ = phase;
    const bool is_long = interval_ns >= tick_ns;
    if (is_long) phase -= phase % tick_ns;
    first_tick_end_ns_.store(is_long ? 0 : cpu_ns + tick_ns);
    due_ns_.store(cpu_ns + phase);
    return is_long ? phase : 0;
  }

  // Takes back that allowance, for a thread whose signals no longer wait for a tick.
  void LeaveTicks(int64_t tick_ns) noexcept { due_ns_.fetch_add(tick_ns / 2); }
  void ReturnToTicks(int64_t tick_ns) noexcept { due_ns_.fetch_sub(tick_ns / 2); }

  // Claims the samples that are due by `cpu_ns` on the thread's clock.
  uint32_t Take(int64_t cpu_ns, int64_t interval_ns) noexcept {
    if (const int64_t missing = first_tick_end_ns_.exchange(0) - cpu_ns; missing > 0) {
      due_ns_.fetch_sub(missing);
    }
    int64_t due = due_ns_.load();
    while (cpu_ns >= due) {
      const int64_t count = std::min<int64_t>((cpu_ns - due) / interval_ns + 1, UINT32_MAX);
      if (due_ns_.compare_exchange_weak(due, due + count * interval_ns)) {
        return static_cast<uint32_t>(count);
      }
    }
    return 0;
  }

  // Moves the next sample to a new random place in its interval, so that no periodic program can
  // keep in step. Only on the thread itself, after a sample has been claimed. That interval
  // may be of a new length.
  void Shuffle(double random_fraction, int64_t interval_ns) noexcept {
    const auto offset = static_cast<int64_t>(random_fraction * static_cast<double>(interval_ns));
    due_ns_.fetch_add(offset - std::exchange(offset_ns_, offset));
  }

  // The same as Take, for time that no signal marked, and so with no allowance for a first tick.
  uint32_t Settle(int64_t cpu_ns, int64_t interval_ns) noexcept {
    first_tick_end_ns_.store(0);
    return Take(cpu_ns, interval_ns);
  }

  int64_t due_ns() const noexcept { return due_ns_.load(); }

 private:
  std::atomic<int64_t> due_ns_;
  std::atomic<int64_t> first_tick_end_ns_;
  int64_t offset_ns_;
};

}  // namespace prof
