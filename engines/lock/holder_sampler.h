// Records waiting time with the stack of the thread that caused it, or with the reason for none.
// Context: RecordStackless() is safe in a hook; all else is for the monitor thread.
//
// A stack takes a while to get, and from a running thread as long as a tick of the kernel. It is
// used only if the thread is seen to hold the lock both before and after.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "engines/engine.h"
#include "engines/lock/lock_waits.h"
#include "engines/probe/thread_viewer.h"

namespace prof {

class HolderSampler {
 public:
  // What one wait has added since the last round.
  struct Charge {
    pid_t holder;  // 0 if unknown.
    uintptr_t address;
    int64_t ns;
    bool continues;  // The same wait was seen with the same holder in the last round.
    LockWaits::FindHolder find_holder;
    uintptr_t cookie;
  };

  // `kind` is the holders'.
  HolderSampler(EventKind kind, const EngineContext& context) : kind_(kind), context_(context) {}

  // A round is Open(), then a Charge for each wait, then Close(). That records one sample for each
  // lock, however many wait for it, and returns how many threads it looked at.
  void Open(int64_t now_ns);
  void Add(const Charge& charge) { charges_.push_back(charge); }
  int64_t Close();

  // Records, with no stack, the time that is still waiting for one.
  void Flush();

  void RecordStackless(pid_t holder, uintptr_t address, int64_t ns) const noexcept;

 private:
  struct Awaited {
    SightingPtr sighting;
    uintptr_t address;
    int64_t ns;
  };

  RawSample SampleOf(pid_t holder, uintptr_t address, int64_t ns) const noexcept;
  void SettleAwaited();
  void Sample(const Charge& charge);

  const EventKind kind_;
  const EngineContext context_;
  std::vector<Charge> charges_;
  std::vector<Awaited> awaited_;
};

}  // namespace prof
