// Makes the reads of base/safe_memory.h safe, by handling SIGSEGV and SIGBUS ahead of the host.
// Every other fault goes on to the host's handler, or ends the process as it would have.
// Context: only AdmitFaults is safe in a signal handler.
#pragma once

#include <ucontext.h>

namespace prof {

// Idempotent.
void InstallFaultGuard();

// For a signal handler that is about to read: the interrupted code may have had those signals
// blocked, and a fault would then be fatal. Returning from the handler restores the mask.
void AdmitFaults(const ucontext_t& interrupted) noexcept;

}  // namespace prof
