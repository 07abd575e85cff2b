// Finds the frame pointer or the caller of a frame whose registers are lost, as they are when the
// kernel tells us only where a blocked thread is.
// Context: safe in a signal handler, given the fault guard, but slow.
#pragma once

#include <cstdint>
#include <optional>

#include "base/address_range.h"
#include "host/modules.h"

namespace prof {

// For a frame at `pc` and `sp` in `function`, which keeps a frame pointer. Return addresses lie in
// `modules` or in `foreign_code`.
std::optional<uintptr_t> SearchFramePointer(AddressRange function, uintptr_t pc, uintptr_t sp,
                                            const Modules& modules,
                                            AddressRange foreign_code) noexcept;

struct LostCaller {
  uintptr_t fp = 0;
  uintptr_t pc = 0;  // After one of its calls of the leaf; 0 if the function is not known.
};

// For the function `leaf`, whose return address is only in the link register.
std::optional<LostCaller> SearchCaller(AddressRange leaf, uintptr_t caller_sp,
                                       const Modules& modules, AddressRange foreign_code) noexcept;

}  // namespace prof
