// Shares signals with the host. Once we claim a signal our handler stays first for good: the host's
// sigaction() and signal() calls only change what we pass foreign signals on to, and report what
// the host itself last set.
// Context: claim outside signal handlers. Threads: any.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstdint>

#include "base/status.h"

namespace prof {

// Returns false if the signal is not ours. errno is kept for it.
using SignalHandler = bool (*)(const siginfo_t& info, ucontext_t& context) noexcept;

enum class SignalUse : uint8_t {
  // The handler runs with all but SIGSEGV and SIGBUS blocked. It runs on the alternate stack only
  // where the host has asked for that, or has Go code.
  kSampling,
  // The handler runs with the mask and on the stack that the host chose for its own.
  kFault,
};

// A signal may have up to four handlers, which are asked in turn. Idempotent.
Status ClaimSignal(int signo, SignalUse use, SignalHandler handler);

// False if the host has got past our hooks, with a raw system call, and replaced the handler.
bool IsHandledByUs(int signo);

// Whether the calling thread blocks the signal. Safe in a signal handler.
bool IsBlockedHere(int signo) noexcept;

// Whether the host leaves the signal at its default action.
bool IsSignalUnused(int signo);

}  // namespace prof
