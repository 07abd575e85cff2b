// Reads Java objects with no help from the VM. A collector may move them at any moment, so what is
// read must be checked. Context: safe in a signal handler, given the fault guard.
#pragma once

#include <cstdint>

#include "base/safe_memory.h"
#include "host/vm_layout.h"

namespace prof {

// Its Klass*, or 0.
inline uintptr_t ClassOf(const VmLayout& vm, uintptr_t object) noexcept {
  constexpr int kShiftInCompactHeader = 42;
  const auto& layout = vm.object;
  if (layout.is_compressed != 0 && !IsFlagOn(layout.is_compressed))
    return SafeLoad(object + layout.klass);
  const uintptr_t narrow = IsFlagOn(layout.is_compact) ? SafeLoad(object) >> kShiftInCompactHeader
                                                       : SafeLoad<uint32_t>(object + layout.klass);
  if (narrow == 0 || layout.base == 0 || layout.shift == 0) return 0;
  return SafeLoad(layout.base) + (narrow << (SafeLoad<uint32_t>(layout.shift) & 63));
}

// Whether objects move while Java code runs, so that a reference may lead to an old copy.
inline bool MovesConcurrently(const VmLayout& vm) noexcept {
  return IsFlagOn(vm.heap.uses_z) || IsFlagOn(vm.heap.uses_shenandoah);
}

// The object that a field refers to, or 0. Not if objects move concurrently.
inline uintptr_t ReferenceIn(const VmLayout& vm, uintptr_t object, int field) noexcept {
  if (object == 0) return 0;
  if (!IsFlagOn(vm.heap.is_compressed)) return SafeLoad(object + field);
  const uintptr_t narrow = SafeLoad<uint32_t>(object + field);
  if (narrow == 0 || vm.heap.base == 0 || vm.heap.shift == 0) return 0;
  return SafeLoad(vm.heap.base) + (narrow << (SafeLoad<uint32_t>(vm.heap.shift) & 63));
}

}  // namespace prof
