// Decides how many samples a signal stands for, from the thread's own CPU clock.
// Context: safe in a signal handler. Threads: any. All zero is a valid value.
//
// Signals can be late, merged or lost, and perf's clock is not quite the scheduler's. So a signal
// only says when to look: the count is the number of sample times that the clock has passed.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace prof {

// How much CPU time a new thread uses before its first sample is due. A random phase gives a short
// thread its fair chance. A timer then fires only on the next tick, which the result allows for:
// rounded down to a tick, or, where the interval is shorter than one, brought forward by half.
inline int64_t FirstSampleDelay(double random_fraction, int64_t interval_ns,
                                int64_t tick_ns) noexcept {
  const auto phase = static_cast<int64_t>(random_fraction * static_cast<double>(interval_ns));
  return interval_ns >= tick_ns ? phase - phase % tick_ns : phase - tick_ns / 2;
}

class CpuLedger {
 public:
  void Open(int64_t first_due_ns) noexcept { due_ns_.store(first_due_ns); }

  // Claims the samples that are due by `cpu_ns` on the thread's clock.
  uint32_t Take(int64_t cpu_ns, int64_t interval_ns) noexcept {
    int64_t due = due_ns_.load();
    while (cpu_ns >= due) {
      const int64_t count = std::min<int64_t>((cpu_ns - due) / interval_ns + 1, UINT32_MAX);
      if (due_ns_.compare_exchange_weak(due, due + count * interval_ns)) {
        return static_cast<uint32_t>(count);
      }
    }
    return 0;
  }

  int64_t due_ns() const noexcept { return due_ns_.load(); }

 private:
  std::atomic<int64_t> due_ns_;
};

}  // namespace prof
