// Sees what other threads are doing. A blocked thread is walked from outside. A running one is
// asked for its stack through a timer on its CPU clock, which cannot interrupt a system call.
// Context: the monitor thread, except where noted.
// When full: see KeptStacks. Samples that wait for one thread's stack are merged beyond a few.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/hash_map.h"
#include "engines/cpu_timer.h"
#include "engines/engine.h"
#include "engines/probe/kept_stacks.h"
#include "engines/probe/stack_catcher.h"
#include "host/thread_activity.h"

namespace prof {

inline constexpr char kThreadEndedFrame[] = "[unsampled: thread ended first]";
inline constexpr char kNoSignalFrame[] = "[unsampled: no signal reached the thread]";
inline constexpr char kNoAccessFrame[] = "[unsampled: blocked where /proc does not say]";

// One look at a thread.
struct Sighting {
  pid_t tid = 0;
  ThreadState state = ThreadState::kRunning;
  int64_t cpu_ns = 0;         // While its clock still says this, it has not run.
  uintptr_t java_thread = 0;  // The JVM may name its thread only later, which calls for a new walk.
  bool signalled = false;     // It was woken for its stack, at `cpu_ns`.
  std::shared_ptr<const KeptStack> stack;  // Null while it is awaited, or if it was not wanted.
  Work work;
};
using SightingPtr = std::shared_ptr<const Sighting>;

class ThreadViewer {
 public:
  struct Manner {
    bool running_stack = true;
    bool may_signal = false;  // A blocked thread, if there is no other way.
  };

  // Any thread.
  ThreadViewer(const EngineContext& context, int signal,
               StackCatcher::Purpose purpose = StackCatcher::kForRecording)
      : context_(context), signal_(signal), purpose_(purpose) {}

  // Null if the thread has ended. Gives `previous` back if the thread is still in the same wait.
  SightingPtr Look(const ThreadRecord& thread, const SightingPtr& previous, Manner manner);

  // Records `sample` with that state and stack, now or when the stack arrives.
  void Record(const Sighting& sighting, RawSample sample);
  // For a stack that is of no use if it comes much later.
  void Hurry(const Sighting& sighting);

  // As in Engine.
  int64_t Tend(int64_t now_ns);
  void Flush();
  void Stop();

  // Any thread. How many blocked threads it has had to signal.
  uint64_t signals_sent() const { return signals_sent_.load(); }
  bool caused_eintr() const {
    return signals_sent() > 0 && catcher_ != nullptr && catcher_->caused_eintr();
  }

 private:
  struct Request {
    std::shared_ptr<Sighting> sighting;
    CpuTimer timer{};
    int64_t first_cpu_ns = 0;
    int64_t asked_ns = 0;
    bool hurried = false;
    std::vector<RawSample> samples;
    // Where it ran at the look before. With no answer to come, that is the nearest in time.
    SightingPtr earlier;
  };
  enum class Outside : uint8_t { kWalked, kRunning, kEnded, kNeedsSignal, kUnknown };

  Outside WalkFromOutside(const ThreadRecord& thread, Sighting& sighting, FrameList& frames);
  SightingPtr AskRunning(Sighting sighting, const SightingPtr& previous);
  SightingPtr AskBlocked(const ThreadRecord& thread, Sighting sighting);
  Request* Open(const Sighting& sighting);
  void Close(pid_t tid, std::shared_ptr<const KeptStack> stack);
  void CollectCaught();
  void SettleOverdue(absl::FunctionRef<bool(const Request&)> is_overdue);
  std::shared_ptr<const KeptStack> StandInFor(const Request& request);
  std::shared_ptr<const KeptStack> EarlierOr(const Request& request, const char* literal);
  SightingPtr Unsampled(Sighting sighting, const char* literal);
  FrameList Scratch();
  void ReportHostsSignals();

  const EngineContext& context_;
  const int signal_;
  const StackCatcher::Purpose purpose_;
  const int64_t tick_ns_ = TickNanos();
  ActivityReader activities_;
  KeptStacks stacks_{size_t{8} << 20};
  std::unique_ptr<MappedArray<RawFrame>> scratch_;
  std::unique_ptr<StackCatcher> catcher_;
  HashMap<pid_t, Request> requests_;
  std::atomic<uint64_t> signals_sent_{0};
  // A process that ends sooner is most likely a helper in a script, and stays silent.
  const int64_t silent_until_ns_ = MonotonicNanos() + 900 * kMillisecond;
  bool warned_of_signalfd_ = false;
};

}  // namespace prof
