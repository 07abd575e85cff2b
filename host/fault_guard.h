// Makes the reads of base/safe_memory.h safe, by handling SIGSEGV and SIGBUS ahead of the host.
// Every other fault goes on to the host's handler, or ends the process as it would have.
// Context: never in a signal handler.
#pragma once

namespace prof {

// Idempotent.
void InstallFaultGuard();

}  // namespace prof
