// A view of HotSpot's generated code, which finds the blob that holds an address. It is cheap to
// make, and sees the code heaps as they were then; before the VM has started it is empty.
// Context: safe in a signal handler, given the fault guard.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "base/address_range.h"
#include "host/vm_layout.h"

namespace prof {

inline constexpr intptr_t kWord = sizeof(uintptr_t);

// One piece of generated code. Its header stays mapped, but unless the blob is on the caller's
// stack the VM may free it and reuse the space at any time.
class Blob {
 public:
  Blob() = default;
  Blob(const VmLayout& vm, AddressRange range, bool is_method) noexcept
      : vm_(&vm), range_(range), is_method_(is_method) {}

  explicit operator bool() const noexcept { return vm_ != nullptr; }
  AddressRange range() const noexcept { return range_; }
  // A compiled method, or the wrapper of a native one.
  bool is_method() const noexcept { return is_method_; }

  template <typename T = uintptr_t>
  T Field(int offset) const noexcept {
    T value;
    std::memcpy(&value, reinterpret_cast<const void*>(range_.begin + offset), sizeof value);
    return value;
  }
  uintptr_t At(VmLayout::Position position) const noexcept {
    return position.is_pointer ? Field(position.field)
                               : range_.begin + Field<int32_t>(position.field);
  }

  // The address of a C string.
  uintptr_t name() const noexcept { return Field(vm_->blob.name); }
  bool NameStartsWith(const char* prefix) const noexcept;
  // The routines that bring a virtual thread's frames back from the heap.
  bool IsContinuationStub() const noexcept { return NameStartsWith("StubRoutines (cont"); }
  uintptr_t code() const noexcept { return At(vm_->blob.code); }
  // Includes the return address. 0 or less if the frame has no fixed size.
  intptr_t frame_bytes() const noexcept { return Field<int32_t>(vm_->blob.frame_words) * kWord; }
  // Where the prologue ends.
  uintptr_t frame_complete() const noexcept;

  // For methods only.
  uint32_t compile_id() const noexcept { return Field<uint32_t>(vm_->nmethod.compile_id); }
  uintptr_t verified_entry() const noexcept;
  // The trampolines and handlers that follow the method's own code.
  uintptr_t stubs() const noexcept { return At({vm_->nmethod.stubs, false}); }
  // A frame that awaits deoptimisation has one of these for its pc.
  bool IsDeoptHandler(uintptr_t pc) const noexcept {
    return pc == At(vm_->nmethod.deopt_handler) ||
           pc == At(vm_->nmethod.deopt_method_handle_handler);
  }

 private:
  const VmLayout* vm_ = nullptr;
  AddressRange range_;
  bool is_method_ = false;
};

class CodeCache {
 public:
  explicit CodeCache(const VmLayout& vm) noexcept;

  const VmLayout& vm() const noexcept { return vm_; }
  // All the space that is reserved for generated code.
  AddressRange range() const noexcept { return range_; }
  AddressRange interpreter() const noexcept { return interpreter_; }
  // Where Java code returns to when the VM called it.
  uintptr_t call_stub_return() const noexcept { return call_stub_return_; }

  // Takes any value for `pc`.
  Blob Find(uintptr_t pc) const noexcept;

 private:
  struct Heap {
    AddressRange memory;
    AddressRange segment_map;
    int segment_shift = 0;
  };

  void AddHeap(uintptr_t heap) noexcept;
  Blob FindIn(const Heap& heap, uintptr_t pc) const noexcept;

  const VmLayout& vm_;
  std::array<Heap, 3> heaps_;
  size_t heap_count_ = 0;
  AddressRange range_;
  AddressRange interpreter_;
  uintptr_t call_stub_return_ = 0;
};

}  // namespace prof
