// Hooks the two functions by which HotSpot tells its flight recorder of slow-path allocations.
// Context: never in a signal handler. Threads: one at a time.
#pragma once

#include <jvmti.h>

#include <cstdint>

#include "base/status.h"
#include "host/jvm.h"

namespace prof {

// Runs on the allocating thread, inside the VM, where the object may be unfinished: the rules for
// hooks apply. `taken_bytes` is the size of the thread's new buffer, or of an object that went
// outside.
using TlabObserver = void (*)(uintptr_t klass, uint64_t object_bytes,
                              uint64_t taken_bytes) noexcept;

// On a thread of the live VM. The first success costs one short safepoint, and is for good: later
// calls do nothing.
Status HookTlabEvents(jvmtiEnv& jvmti, const JvmLibrary& library, TlabObserver observer);

}  // namespace prof
