// Reports each call of a native function, from any caller on any thread, with no signal and no
// rights. One instruction near the function's start becomes a jump to code of ours, which stays for
// good. Context: never in a signal handler. Threads: one at a time.
#pragma once

#include <cstdint>

#include "base/status.h"
#include "engines/window/code_swap.h"
#include "stacks/native/symbol_search.h"

namespace prof {

// Runs on the calling thread, and the rules for hooks apply. `site` is the address of the change.
using CallObserver = void (*)(uintptr_t site) noexcept;

// The change to make with SwapCode(). All calls must give one `observer`. Needs private
// descriptors.
StatusOr<CodeChange> PrepareCallWatch(const FoundSymbol& function, CallObserver observer);

}  // namespace prof
