// The waits for one kind of lock: decides which are recorded, and shows who made them wait.
// Context: Begin() and End() are safe in a hook: they never block or allocate. Threads: any.
// When full: waits beyond kCapacity at once still count, but their holders get no stack.
//
// A wait shorter than the threshold is recorded with a chance in proportion to its length, and then
// weighs the threshold, so totals stay right. While a wait lasts, the monitor thread samples the
// lock's holder. Whatever part of the wait that does not cover is charged to the holder with no
// stack, so that the holders' total is the waiters'.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "engines/engine.h"
#include "engines/lock/brief_wait.h"
#include "profile/sample_buffer.h"

namespace prof {

class LockWaits {
 public:
  static constexpr uint32_t kCapacity = 4096;

  // The thread that holds the lock now, or 0 if that is unknown. Runs in Begin() and End(), and on
  // the monitor thread, perhaps just after the wait has ended and the lock has been freed: so it
  // must not block or call the JVM, and reads foreign memory only through base/safe_memory.h.
  using FindHolder = pid_t (*)(uintptr_t cookie) noexcept;

  // Plain data, which the waiter keeps until End(). A virtual thread may end on another carrier.
  struct Wait {
    int64_t start_ns;
    uintptr_t address;
    pid_t holder;          // At the start.
    uint32_t slot;         // The implementation's own.
    int64_t threshold_ns;  // The one in force at the start.
    bool is_brief;
  };

  // `kind` is kLock or kNativeLock. A threshold of 0 records every wait.
  LockWaits(EventKind kind, int64_t threshold_ns, const EngineContext& context);
  ~LockWaits();

  // `address` identifies the lock in the profile.
  Wait Begin(uintptr_t address, FindHolder find_holder, uintptr_t cookie) noexcept;

  // In place of that, if the wait is not worth following. See brief_wait.h.
  std::optional<Wait> BeginIfBrief(uintptr_t address) const noexcept;

  // Settles the holder's side. If the wait is to be recorded, returns its sample with `kind`,
  // `weight`, `size`, `address` and `holder_tid` set, for the caller to record with its stack.
  std::optional<RawSample> End(const Wait& wait) noexcept;

  // For an engine that uses BriefWait itself.
  int64_t raised_threshold_ns() const noexcept;
  std::optional<RawSample> End(BriefWait::Outcome outcome, uintptr_t address) noexcept;

  // For the engine's methods of the same names.
  uint32_t most_slowdown() const;
  void SlowDown(uint32_t factor);
  int64_t Tend(int64_t now_ns);
  void Flush();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace prof
