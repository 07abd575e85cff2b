// What a function's instructions tell about it, for walks that have lost a register.
// Context: safe in a signal handler, given the fault guard, but slow.
#pragma once

#include <cstdint>

#include "base/address_range.h"

namespace prof {

// The distance from sp up to the frame pointer.
struct FrameSize {
  uintptr_t bytes = 0;
  bool is_exact = false;  // Otherwise it is the least that the distance can be.
};

FrameSize ReadFrameSize(AddressRange function, uintptr_t pc) noexcept;

// Whether a tail call, or a branch to a cold part, can lead there.
bool JumpsInto(AddressRange function, AddressRange other) noexcept;

}  // namespace prof
