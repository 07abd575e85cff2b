// Keeps our signals from a host that blocks signals and collects them: hooks on sigwait() and its
// kin, signalfd(), sigpending(), the waits that take a mask, and syscall().
// Context: only the noexcept functions are safe in a signal handler. Threads: any.
#pragma once

#include <cstdint>

#include "host/signals.h"

namespace prof {

// Once only.
void HookSignalWaits();

// Takes our own signals of that number from those pending for the calling thread, which blocks it.
// True if one of the host's is pending.
bool DiscardOwnSignals(int signo) noexcept;

// Once nothing will send our signals again: discards the calling thread's, and spares the waits a
// system call.
void StopGuardingSignalWaits() noexcept;

// The signals that one of the host's signalfds reads. No hook can pick ours out of those.
SignalSet CollectedSignals() noexcept;
// Adds those of signalfds from before the hooks. Needs private descriptors.
void LookForSignalfds();
// The signals that we have left out of a signalfd for nearly all signals, in order to use them.
SignalSet SignalsKeptFromSignalfds() noexcept;

// For naming a frame: the function behind one of these hooks, or else `function` itself.
uintptr_t BehindSignalWaitHook(uintptr_t function) noexcept;

}  // namespace prof
