#include "engines/lock/native_lock_engine.h"

#include <array>
#include <atomic>
#include <optional>
#include <span>

#include "base/clock.h"
#include "base/published.h"
#include "base/saved_errno.h"
#include "base/thread_local.h"
#include "engines/lock/lock_waits.h"
#include "engines/lock/native_lock_hooks.h"
#include "engines/lock/native_lock_state.h"
#include "host/fault_guard.h"
#include "host/fork.h"
#include "host/own_thread.h"

namespace prof {
namespace {

// A stack walk after the wait would hold up everyone else who wants the lock. So a thread walks
// before it blocks, unless so few of its waits are recorded that most walks would be wasted.
constexpr float kChanceWorthAWalk = 1.0F / 8;
PROF_THREAD_LOCAL float recent_chance = 1;

// On the waiter's stack, for as long as it waits.
struct PendingWait {
  uint64_t engine_id = 0;
  LockWaits::Wait wait;
  int64_t blocked_ns;
  size_t frame_count = 0;  // 0 if the stack is still to be walked.
  bool broken;
  // Bytes, so that a wait does not pay for clearing them.
  alignas(RawFrame) std::array<std::byte, 128 * sizeof(RawFrame)> storage;

  std::span<RawFrame> frames() noexcept {
    return {reinterpret_cast<RawFrame*>(storage.data()), storage.size() / sizeof(RawFrame)};
  }
};

class NativeLockEngine;
PROF_WIPED_AT_FORK Published<NativeLockEngine> running_engine;
constinit std::atomic<uint64_t> engines_made{0};
// The running engine's, so that a brief wait need not borrow it.
constinit std::atomic<int64_t> raised_threshold_ns{0};
// Set before an engine runs, for the functions that find holders.
constinit std::atomic<const ThreadRegistry*> host_threads{nullptr};

// The owner may be another process's thread, a dead one, or a mark that glibc left.
template <pid_t (*kOwner)(uintptr_t) noexcept>
pid_t HostThreadThatHolds(uintptr_t lock) noexcept {
  const pid_t tid = kOwner(lock);
  return tid > 0 && host_threads.load()->Of(tid) != nullptr ? tid : 0;
}

int TimeWait(const ContendedCall& call);

class NativeLockEngine final : public Engine {
 public:
  NativeLockEngine(const NativeLockSettings& settings, const EngineContext& context)
      : threshold_ns_(settings.threshold_ns),
        threads_(context.threads),
        recorder_(context.recorder),
        costs_(context.costs),
        waits_(EventKind::kNativeLock, settings.threshold_ns, context) {}

  EngineInfo info() const override {
    return {.kind = EventKind::kNativeLock,
            .name = "pthread",
            .interval = static_cast<uint64_t>(threshold_ns_)};
  }

  Status Start() override {
    if (Status installed = InstallLockHooks(); !installed.ok()) return installed;
    host_threads.store(&threads_);
    raised_threshold_ns.store(0);
    running_engine.Publish(this);
    SetContentionHandler(TimeWait);
    return OkStatus();
  }

  int64_t Tend(int64_t now_ns) override { return waits_.Tend(now_ns); }
  void Flush(int64_t /*now_ns*/) override { waits_.Flush(); }

  uint32_t most_slowdown() const override { return waits_.most_slowdown(); }
  void SlowDown(uint32_t factor) override {
    waits_.SlowDown(factor);
    raised_threshold_ns.store(waits_.raised_threshold_ns());
  }

  void Stop() override {
    SetContentionHandler(nullptr);
    running_engine.Withdraw();
  }

  void Begin(const ContendedCall& call, PendingWait& pending) noexcept {
    const auto spell = costs_.InShortHook(EventKind::kNativeLock);
    pending.engine_id = id_;
    pending.wait = waits_.Begin(
        call.lock,
        call.is_rwlock ? HostThreadThatHolds<RwlockWriter> : HostThreadThatHolds<MutexOwner>,
        call.lock);
    pending.blocked_ns = pending.wait.start_ns;
    if (recent_chance < kChanceWorthAWalk) return;

    const FaultsAdmitted faults_admitted;
    FrameList frames(pending.frames());
    if (frames.Add({call.function, 0, RawFrameKind::kNative})) {
      recorder_.walker().WalkFromHook(threads_.Current(), frames);
    }
    pending.frame_count = frames.truncated() ? 0 : frames.size();
    pending.broken = frames.broken();
    pending.blocked_ns = MonotonicNanos();
  }

  void End(const ContendedCall& call, PendingWait& pending) noexcept {
    if (pending.engine_id != id_) return;
    const auto spell = costs_.InShortHook(EventKind::kNativeLock);
    const int64_t blocked_for_ns = MonotonicNanos() - pending.blocked_ns;
    const int64_t threshold_ns = pending.wait.threshold_ns;
    const float chance = blocked_for_ns >= threshold_ns ? 1
                                                        : static_cast<float>(blocked_for_ns) /
                                                              static_cast<float>(threshold_ns);
    recent_chance += (chance - recent_chance) / 8;

    std::optional<RawSample> sample = waits_.End(pending.wait);
    if (!sample) return;
    sample->state = ThreadState::kBlocked;
    if (pending.frame_count == 0) return recorder_.RecordHooked(*sample, call.function);
    recorder_.Record(*sample, CurrentTid(), [&](FrameList& frames) {
      const std::span<RawFrame> walked = pending.frames().first(pending.frame_count);
      for (const RawFrame& frame : walked.first(walked.size() - (pending.broken ? 1 : 0))) {
        if (!frames.Add(frame)) return;
      }
      if (pending.broken) frames.EndBroken(reinterpret_cast<const char*>(walked.back().address));
    });
  }

  void End(const ContendedCall& call, const BriefWait& wait, BriefWait::Outcome outcome) noexcept {
    if (wait.start_ns < made_ns_) return;
    const auto spell = costs_.InHook(EventKind::kNativeLock);
    std::optional<RawSample> sample = waits_.End(outcome, call.lock);
    if (!sample) return;
    sample->state = ThreadState::kBlocked;
    recorder_.RecordHooked(*sample, call.function);
  }

 private:
  // A later engine may get this one's address, while a wait that this one began goes on.
  const uint64_t id_ = engines_made.fetch_add(1) + 1;
  const int64_t made_ns_ = MonotonicNanos();
  const int64_t threshold_ns_;
  const ThreadRegistry& threads_;
  SampleRecorder& recorder_;
  CostMeter& costs_;
  LockWaits waits_;
};

[[gnu::noinline]] void BeginWait(const ContendedCall& call, PendingWait& pending) noexcept {
  const SavedErrno saved_errno;
  if (const Published<NativeLockEngine>::Borrow engine{running_engine})
    engine->Begin(call, pending);
}

[[gnu::noinline]] void EndWait(const ContendedCall& call, PendingWait& pending) noexcept {
  const SavedErrno saved_errno;
  if (const Published<NativeLockEngine>::Borrow engine{running_engine}) engine->End(call, pending);
}

[[gnu::noinline]] void EndBriefWait(const ContendedCall& call, const BriefWait& wait) noexcept {
  const BriefWait::Outcome outcome = wait.End();
  if (outcome.weight == 0) return;
  const SavedErrno saved_errno;
  if (const Published<NativeLockEngine>::Borrow engine{running_engine})
    engine->End(call, wait, outcome);
}

// Borrows nothing while it blocks, which may be for ever.
int TimeWait(const ContendedCall& call) {
  if (OnOwnThread()) return call.block();
  const std::optional<BriefWait> brief =
      BriefWait::Begin(raised_threshold_ns.load(std::memory_order_relaxed));
  PendingWait pending;
  if (!brief) BeginWait(call, pending);
  const int result = call.block();
  brief ? EndBriefWait(call, *brief) : EndWait(call, pending);
  return result;
}

}  // namespace

StatusOr<std::unique_ptr<Engine>> MakeNativeLockEngine(const NativeLockSettings& settings,
                                                       const EngineContext& context) {
  return std::make_unique<NativeLockEngine>(settings, context);
}

}  // namespace prof
