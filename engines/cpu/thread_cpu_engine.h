// Samples each thread by its own CPU time. Context: see Engine. One at a time in a process.
//
// Every thread starts on a CPU timer, which is cheap to set up and can have a random phase. Where
// perf is in use, a thread moves to it after its first sample, so that idle and short-lived threads
// cost no perf event and no locked memory. A thread that perf refuses stays on its timer, and so
// do all while the rate is lowered: perf's cost at each context switch would not fall with it.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "base/mapped_array.h"
#include "base/random.h"
#include "engines/cpu/cpu_engine.h"
#include "engines/cpu/cpu_ledger.h"
#include "engines/cpu/tick_balance.h"
#include "engines/cpu_timer.h"
#include "engines/engine.h"
#include "engines/perf_loan.h"
#include "engines/perf_ring.h"
#include "engines/probe/unsampled_threads.h"
#include "engines/timer_signal.h"
#include "engines/window/cpu_share.h"

namespace prof {

class ThreadCpuEngine final : public Engine, private ThreadObserver {
 public:
  // With CpuSource::kBest it gives up perf if that becomes risky; with kPerf only if the host
  // takes its signal.
  ThreadCpuEngine(const CpuSettings& settings, std::string note, const EngineContext& context,
                  std::unique_ptr<PerfLoan> loan = nullptr);

  EngineInfo info() const override;
  Status Start() override;
  int64_t Tend(int64_t now_ns) override;
  uint32_t most_slowdown() const override { return MostSlowdownOf(settings_); }
  void SlowDown(uint32_t factor) override;
  void Stop() override;

 private:
  enum class Stage : uint8_t { kUnwatched, kFresh, kWantsPerf, kSettled };

  // Changed under the registry's lock, except for the atomics.
  struct ThreadState {
    std::atomic<Stage> stage;
    std::atomic<PerfRing::Page*> ring;
    std::atomic<bool> was_signalled;
    std::atomic<bool> is_in_use;     // By its handler, or by RestoreRate().
    std::atomic<uint32_t> slowdown;  // Always 1 on perf.
    std::atomic<uint32_t> most_slowdown;
    std::atomic<uint32_t> ring_updates;
    CpuTimer timer;
    CpuLedger ledger;
    Random random;     // These two are its handler's.
    int64_t slack_ns;  // How early a perf signal may claim a sample.
    int64_t first_cpu_ns;
    std::atomic<uint64_t> samples;
    // WindowGate::ShutNanos() at its start, and when samples were last claimed.
    int64_t first_shut_ns;
    std::atomic<int64_t> shut_ns;
    int64_t stalled_due_ns;  // The sample that was overdue at the last audit, if any.
    bool blocks_signal;      // It has been seen to.
    bool reported;           // As unsampled.
  };

  static bool OnSignal(const siginfo_t& info, ucontext_t& context) noexcept;
  static void BeforeExec() noexcept;
  void Sample(uint16_t index, ucontext_t& context) noexcept;

  void CountSwitches(ThreadState& state) noexcept;
  // Claims the samples that are due, and decides when the next one is.
  uint32_t TakeDue(ThreadState& state, bool is_on_perf) noexcept;
  CpuShare ShareOf(ThreadState& state, uint32_t claimed) const noexcept;
  // Of the samples that a signal has claimed, those that it is to record.
  uint32_t CutToWindows(ThreadRecord& thread, uint32_t claimed) noexcept;
  int64_t IntervalOf(const ThreadState& state) const noexcept {
    return settings_.interval_ns * state.slowdown.load();
  }

  void OnThreadStart(ThreadRecord& thread) override;
  void OnThreadEnd(ThreadRecord& thread) override;
  // Draws a new place for its next sample, and returns the delay for its timer.
  int64_t OpenLedger(ThreadState& state, int64_t cpu_ns);
  void RestoreRate(ThreadRecord& thread);
  void StartTimer(const ThreadRecord& thread, int64_t first_after_ns);
  void RestartTimer(const ThreadRecord& thread);
  // The thread's CPU time if it is far past a sample that no signal has claimed, else -1.
  int64_t OverdueClock(const ThreadRecord& thread) const;
  void RecordOverdue(ThreadRecord& thread, int64_t cpu_ns);

  void MoveWaitingThreadsToPerf();
  void MoveToPerf(uint32_t index);
  void MoveAllToTimers();
  // False if it found a reason to give up perf, and did.
  bool CheckPerfIsStillSafe();
  void TendSignal();
  void AuditSomeThreads();
  void Note(const std::string& problem);

  const CpuSettings settings_;
  const EngineContext context_;
  const std::unique_ptr<PerfLoan> loan_;
  const int64_t tick_ns_ = TickNanos();
  MappedArray<ThreadState> states_{ThreadRegistry::kCapacity};
  Random random_;  // These two under the registry's lock.
  TickBalance balance_{settings_.interval_ns, tick_ns_};
  std::atomic<uint32_t> slowdown_{1};
  std::atomic<bool> uses_perf_;
  std::atomic<bool> perf_wanted_{false};
  TimerSignal signal_{OnSignal};
  UnsampledThreads unsampled_{"cpu", context_};

  // The monitor thread's.
  int64_t perf_from_ns_ = 0;
  bool has_used_perf_ = false;
  int64_t next_audit_ns_ = 0;
  uint32_t audit_cursor_ = 0;

  mutable std::mutex note_mutex_;
  std::string note_;
};

}  // namespace prof
