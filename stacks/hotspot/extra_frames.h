// Frames that are not calls, but say what the VM's own code is working on.
// Context: safe in a signal handler, given the fault guard.
#pragma once

#include <optional>

#include "base/registers.h"
#include "profile/raw_frame.h"
#include "stacks/hotspot/code_cache.h"

namespace prof {

// If `registers` were interrupted in a vtable or itable stub: the class that it dispatches on.
std::optional<RawFrame> FindReceiver(const CodeCache& code, const Registers& registers) noexcept;

// If the calling thread, whose stack holds `sp`, is a JIT compiler's: the method in hand.
std::optional<RawFrame> FindCompileTask(const VmLayout& vm, uintptr_t sp) noexcept;

}  // namespace prof
