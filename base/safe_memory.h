// Reads of memory that may be unmapped: stacks, unwind tables and the JVM's metadata.
// Context: everything here is safe in a signal handler.
// A bad read raises SIGSEGV or SIGBUS, so the reading thread must not block those, and their
// handler must call RecoverFromSafeRead (host/fault_guard.h installs one that does).
#pragma once

#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

extern "C" {
uint8_t prof_load8(uintptr_t address) noexcept;
uint16_t prof_load16(uintptr_t address) noexcept;
uint32_t prof_load32(uintptr_t address) noexcept;
uint64_t prof_load64(uintptr_t address) noexcept;
bool prof_copy(void* to, uintptr_t from, size_t size) noexcept;
}

namespace prof {

// The integer at `address`, or 0 if it cannot be read.
template <typename T = uintptr_t>
  requires std::is_integral_v<T>
inline T SafeLoad(uintptr_t address) noexcept {
  if constexpr (sizeof(T) == 1) {
    return static_cast<T>(prof_load8(address));
  } else if constexpr (sizeof(T) == 2) {
    return static_cast<T>(prof_load16(address));
  } else if constexpr (sizeof(T) == 4) {
    return static_cast<T>(prof_load32(address));
  } else {
    return static_cast<T>(prof_load64(address));
  }
}

// False if any of the bytes cannot be read.
inline bool SafeCopy(void* to, uintptr_t from, size_t size) noexcept {
  return prof_copy(to, from, size);
}

// If `context` faulted in one of the reads above, makes that read return 0 and returns true.
bool RecoverFromSafeRead(ucontext_t& context) noexcept;

}  // namespace prof
