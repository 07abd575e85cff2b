// The library's own file. A copy that `prof` brought along is gone once it has been loaded, but our
// frames should still have names. Context: never in a signal handler.
#pragma once

#include <cstdint>

#include "base/address_range.h"

namespace prof {

// Maps the whole file for good, which costs only address space. Idempotent.
void KeepOwnFile();

// Where it was kept, if `code` is the library's; otherwise 0.
uintptr_t KeptFileOf(AddressRange code);

}  // namespace prof
