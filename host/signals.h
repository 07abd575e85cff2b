// Shares signals with the host. Once we claim a signal our handler stays first for good: the host's
// sigaction() and signal() calls only change what we pass foreign signals on to, and report what
// the host itself last set.
// Context: claim outside signal handlers. Threads: any.
#pragma once

#include <absl/status/status.h>
#include <ucontext.h>

#include <csignal>
#include <cstdint>

namespace prof {

// Returns false if the signal is not ours. errno is kept for it.
using SignalHandler = bool (*)(const siginfo_t& info, ucontext_t& context) noexcept;

enum class SignalUse : uint8_t {
  // The handler runs with all but SIGSEGV and SIGBUS blocked, on the alternate stack if there is
  // one.
  kSampling,
  // The handler runs with the mask and on the stack that the host chose for its own.
  kFault,
};

// A signal may have up to four handlers, which are asked in turn. Idempotent.
absl::Status ClaimSignal(int signo, SignalUse use, SignalHandler handler);

// Whether the host leaves the signal at its default action.
bool IsSignalUnused(int signo);

}  // namespace prof
