// Shares signals with the host. Once we claim a signal our handler stays first for good: the host's
// calls of sigaction() and its kin only change what we pass foreign signals on to, and report what
// the host itself last set.
// Context: only the noexcept functions are safe in a signal handler. Threads: any.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstdint>

#include "base/status.h"

namespace prof {

// As the kernel has it: signal N is bit N - 1.
using SignalSet = uint64_t;
constexpr SignalSet SetOf(int signo) noexcept { return SignalSet{1} << (signo - 1); }

// SIGRTMAX-8: above those that libraries count up from SIGRTMIN, and below the JVM's and
// Valgrind's.
inline constexpr int kQueuedTimerSignal = 56;

// The top half of the value that each of our timers and perf events sends. As a pointer's, it is no
// valid address.
inline constexpr uint64_t kOwnSignalMark = 0xf09f8e55;

// The value, if one of our timers or perf events sent the signal; else 0.
uint64_t OwnSignalValue(const siginfo_t& info) noexcept;

// Returns false if the signal is not ours. errno is kept for it.
using SignalHandler = bool (*)(const siginfo_t& info, ucontext_t& context) noexcept;

enum class SignalUse : uint8_t {
  // The handler runs with all but SIGSEGV and SIGBUS blocked, on a stack with ample room. The
  // host's waits for signals pass over ours; see host/signal_waits.h.
  kSampling,
  // The handler runs with the mask and on the stack that the host chose for its own.
  kFault,
};

// A signal may have up to four handlers, which are asked in turn. Idempotent. Also puts our handler
// back if the host has got past our hooks and reset the signal.
Status ClaimSignal(int signo, SignalUse use, SignalHandler handler);

// From now on sampling signals ask for the alternate stack, unless the host's handler does not.
void SampleOnAlternateStacks();

// False if the host has got past our hooks, with its own system call instruction, and reset the
// signal or replaced the handler.
bool IsHandledByUs(int signo) noexcept;
// True in the latter case, which cannot be undone.
bool IsTakenOver(int signo) noexcept;

// Whether the calling thread blocks the signal.
bool IsBlockedHere(int signo) noexcept;

// Whether the host leaves the signal at its default action.
bool IsSignalUnused(int signo);

// Those claimed for sampling, and those among them for which the host has no handler.
SignalSet SamplingSignals() noexcept;
SignalSet SamplingSignalsOfOursAlone() noexcept;

// What the host's call of sigaction() does.
int SetHostAction(int signo, const struct sigaction* wanted, struct sigaction* previous) noexcept;

// A new program inherits an ignored signal, but not our handler that stands in for it. So around an
// exec or a spawn, those of `candidates` that the host ignores are truly ignored. Pass the result
// to CoverIgnoredSignals. Both keep errno, and are safe after vfork.
SignalSet ExposeIgnoredSignals(SignalSet candidates) noexcept;
void CoverIgnoredSignals(SignalSet exposed) noexcept;
bool IsExposed(int signo) noexcept;

// Whether the calling thread is in a SignalHandler; see host/handler_checks.cpp.
bool InSignalHandler() noexcept;

}  // namespace prof
