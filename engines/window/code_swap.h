// Changes a few bytes of code that other threads may be running. A changed copy of the file's pages
// takes their place in one step, so no thread or forked child sees half of a change, and no page is
// ever both writable and executable. A forked child can put back what its parent changed.
// Context: never in a signal handler. Threads: one at a time.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/status.h"

namespace prof {

struct CodeChange {
  uintptr_t address = 0;
  std::string bytes;
  std::string path;  // Of the file that the code was loaded from.
  uint64_t file_offset = 0;
};

// Takes one or two, and makes all or none. Needs private descriptors.
Status SwapCode(std::span<const CodeChange> changes);

// Leaves alone any pages that were unloaded, or that somebody else has changed since.
void RestoreCode();

// Whether we may run code that we wrote: says why not, given the error of mprotect.
Status RefusalToExecute(int error);

}  // namespace prof
