// A half-open range of addresses. Context: safe in a signal handler.
#pragma once

#include <cstdint>

namespace prof {

struct AddressRange {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  bool Contains(uintptr_t address) const noexcept { return address >= begin && address < end; }
};

}  // namespace prof
