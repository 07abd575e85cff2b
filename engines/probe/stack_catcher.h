// Has a thread walk its own stack when a timer signals it, and hands the frames to the monitor.
// Context: the monitor thread, apart from the handler. One at a time for each purpose.
// When full: the signal is wasted, and Collect() says so.
#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "base/mapped_array.h"
#include "engines/cpu_timer.h"
#include "engines/engine.h"
#include "engines/probe/kept_stacks.h"
#include "engines/timer_signal.h"

namespace prof {

class StackCatcher {
 public:
  enum Purpose : uint8_t { kForRecording, kForDump };

  StackCatcher(const EngineContext& context, Purpose purpose)
      : context_(context), purpose_(purpose) {}
  StackCatcher(const StackCatcher&) = delete;
  StackCatcher& operator=(const StackCatcher&) = delete;
  ~StackCatcher();

  // `signal` is the user's choice, or 0.
  Status Start(int signal);

  // Makes a timer on the thread's CPU clock, for the caller to arm and delete. False on failure.
  bool CreateTimer(pid_t tid, CpuTimer& timer);

  // Visits the stacks caught since the last call, each with the thread's CPU clock after the walk.
  // False if some were missed.
  bool Collect(
      absl::FunctionRef<void(pid_t tid, int64_t cpu_ns, const Work&, const FrameList&)> visit);

  // Whether a signal has ended a system call with EINTR. Most waits just begin again.
  bool caused_eintr() const { return caused_eintr_.load(); }

 private:
  static constexpr size_t kSlots = 64;
  enum class Stage : uint8_t { kFree, kFilling, kFull };
  struct Slot {
    std::atomic<Stage> stage{Stage::kFree};
    pid_t tid = 0;
    int64_t cpu_ns = 0;
    Work work;
    FrameList frames{{}};
  };

  static bool OnSignal(const siginfo_t& info, ucontext_t& context) noexcept;
  void Catch(ucontext_t& context) noexcept;

  const EngineContext& context_;
  const Purpose purpose_;
  TimerSignal signal_{OnSignal};
  bool started_ = false;
  std::array<Slot, kSlots> slots_;
  MappedArray<RawFrame> storage_{kSlots * kMaxKeptFrames};
  std::atomic<bool> missed_{false};
  std::atomic<bool> caused_eintr_{false};
};

}  // namespace prof
