// Learns where threads wait from hooks on libc's blocking calls, for a process that /proc no longer
// tells. The hooks cost each call a few nanoseconds, so they are installed only when needed.
// Context: never in a signal handler. Threads: any. `threads` must last as long as the process.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>

#include "base/registers.h"
#include "host/thread_registry.h"

namespace prof {

struct BlockingCall {
  uintptr_t function;
  Registers registers;  // Of the hook that called it.
};

// Idempotent. Calls that are already under way stay unknown.
void HookBlockingCalls(const ThreadRegistry& threads);

// Has that done just before the host changes its user or group, or now if it is too late for that.
void HookBlockingCallsBeforeSetuid(const ThreadRegistry& threads);

// For a wait of our own on one of the host's threads, which should need no signal either.
void WaitAsIfHooked(absl::FunctionRef<void()> wait);

// The hooked call that another thread is in. Needs the fault guard.
std::optional<BlockingCall> BlockingCallOf(const ThreadRecord& thread);

// Runs `send_signal` unless the thread is in a hooked call, and keeps it from entering one with
// that signal pending. One thread at a time.
bool SignalOutsideBlockingCalls(const ThreadRecord& thread, absl::FunctionRef<void()> send_signal);

}  // namespace prof
