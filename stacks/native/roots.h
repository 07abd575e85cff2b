// Recognises the code in which a process or a thread begins, without the help of symbols.
// Context: safe in a signal handler, given the fault guard.
#pragma once

#include <cstdint>

#include "host/modules.h"

namespace prof {

// "_start", "clone" or "clone3" if `pc`, which is in `module`, is in that function; otherwise null.
const char* RootNameAt(const ModuleCode& module, uintptr_t pc) noexcept;

// Whether `uncovered`, the code without unwind rules around `pc`, puts `pc` in the entry code of
// the program, or in that of the dynamic loader, which calls the libraries' constructors.
bool IsEntryCode(AddressRange uncovered, uintptr_t pc) noexcept;

}  // namespace prof
