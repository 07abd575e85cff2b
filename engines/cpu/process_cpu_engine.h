// event=itimer: one timer on the whole process's CPU clock. It needs nothing for each thread, but
// before Linux 6.4 the kernel prefers to signal the main thread, whichever one used the time.
// Context: see Engine. One at a time in a process.
#pragma once

#include <atomic>

#include "engines/cpu/cpu_engine.h"
#include "engines/cpu_timer.h"
#include "engines/engine.h"
#include "engines/timer_signal.h"

namespace prof {

class ProcessCpuEngine final : public Engine {
 public:
  ProcessCpuEngine(const CpuSettings& settings, const EngineContext& context)
      : settings_(settings), context_(context) {}

  EngineInfo info() const override;
  Status Start() override;
  int64_t Tend(int64_t now_ns) override;
  uint32_t most_slowdown() const override { return MostSlowdownOf(settings_); }
  void SlowDown(uint32_t factor) override;
  void Stop() override;

 private:
  static bool OnSignal(const siginfo_t& info, ucontext_t& context) noexcept;
  void Arm() const;
  uint32_t CutToWindows(uint32_t count) noexcept;

  const CpuSettings settings_;
  const EngineContext context_;
  TimerSignal signal_{OnSignal, TimerTarget::kProcess};
  CpuTimer timer_{};
  std::atomic<uint32_t> slowdown_{1};
  std::atomic<uint32_t> diverted_{0};  // For the next sample of the host.
  std::atomic<int64_t> shut_ns_{0};    // WindowGate::ShutNanos() at the last sample.
  int64_t cores_ = 1;
  int64_t tick_ns_ = TickNanos();
};

}  // namespace prof
