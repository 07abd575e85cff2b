// Makes the reads of base/safe_memory.h safe, by handling SIGSEGV and SIGBUS ahead of the host.
// Every other fault goes on to the host's handler, or ends the process as it would have.
// Context: only the noexcept functions are safe in a signal handler.
#pragma once

#include <ucontext.h>

#include <csignal>

namespace prof {

// Idempotent.
void InstallFaultGuard();

// Call now and then. Puts the guard back if the host has got past our hooks and reset the signals.
// True when it first finds a handler of the host's there instead, which cannot be undone.
bool CheckForLostFaultGuard();

// False while a bad read would reach the host's handler, or end the process. Walk no stack then.
bool FaultsAreGuarded() noexcept;
inline constexpr char kUnguardedFrame[] = "[unsampled: the program has taken over SIGSEGV]";

// For a signal handler that is about to read: the interrupted code may have had those signals
// blocked, and a fault would then be fatal. Returning from the handler restores the mask.
void AdmitFaults(const ucontext_t& interrupted) noexcept;

// The same for a hook, for as long as this lives.
class FaultsAdmitted {
 public:
  FaultsAdmitted() noexcept;
  FaultsAdmitted(const FaultsAdmitted&) = delete;
  FaultsAdmitted& operator=(const FaultsAdmitted&) = delete;
  ~FaultsAdmitted();

 private:
  sigset_t previous_{};
};

}  // namespace prof
