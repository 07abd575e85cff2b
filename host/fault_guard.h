// Makes the reads of base/safe_memory.h safe, by handling SIGSEGV and SIGBUS ahead of the host.
// Every other fault goes on to the host's handler, or ends the process as it would have.
// Context: all but InstallFaultGuard is safe in a signal handler.
#pragma once

#include <ucontext.h>

#include <csignal>

namespace prof {

// Idempotent.
void InstallFaultGuard();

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
