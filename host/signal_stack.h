// Whether a signal handler has room to walk a stack. Context: safe in a signal handler.
#pragma once

#include <sys/auxv.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdint>

namespace prof {

// The host chose the size of an alternate stack with only its own handlers in mind.
inline bool HasRoomToWalk(const ucontext_t& context) noexcept {
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  const uintptr_t room = here - reinterpret_cast<uintptr_t>(context.uc_stack.ss_sp);
  // The walk itself, and the kernel's frame for a fault in one of its reads.
  return room >= context.uc_stack.ss_size ||
         room >= 3584 + std::max<uintptr_t>(getauxval(AT_MINSIGSTKSZ), 3584);
}

}  // namespace prof
