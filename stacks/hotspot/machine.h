// What the Java stack walker needs to know about the processor: how frames are laid out, and how to
// leave one that was stopped at an arbitrary instruction.
// Context: safe in a signal handler, given the fault guard.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/address_range.h"
#include "base/registers.h"
#include "stacks/hotspot/code_cache.h"

namespace prof {

// Byte offsets from a frame pointer.
struct FrameSlots {
  intptr_t caller_sp, last_sp, method, locals, bcp;  // In an interpreted frame.
  intptr_t call_wrapper;                             // In the call stub's frame.
};
FrameSlots FrameSlotsOf(const VmLayout& vm) noexcept;

// The sp of the caller of the interpreted frame at `fp`, which returns to `pc`. Adapters and locals
// extend the caller's frame, so the frame has `saved` it apart.
uintptr_t CallerSp(const CodeCache& code, uintptr_t fp, uintptr_t pc, uintptr_t saved) noexcept;

// Where one of the VM's `frame` objects, of `size` bytes, has its fp. The sp that the frame's own
// code sees comes next.
uintptr_t FpInFrameObject(const VmLayout& vm, uintptr_t size) noexcept;

// What generated code keeps in registers; 0 if the register is not known.
uintptr_t ThreadRegister(const Registers& registers) noexcept;
uintptr_t BytecodeRegister(const Registers& registers) noexcept;
uintptr_t ReceiverRegister(const Registers& registers) noexcept;

// Finds the parts of the interpreter that build frames. It remembers where they begin and end.
class MethodEntries {
 public:
  // The entry routine that holds `pc`, or an empty range.
  AddressRange Find(const CodeCache& code, uintptr_t pc) const noexcept;

 private:
  mutable std::atomic<uintptr_t> begin_ = 0;
  mutable std::atomic<uintptr_t> end_ = 0;
};

enum class TopFrame : uint8_t {
  kUnknown,
  kWhole,
  kPartial,  // The method is entering or leaving.
  kAbsent,   // The code runs on behalf of its caller, or has already left.
};

// Each of these takes the registers of the innermost frame in generated code, or of one that called
// a leaf routine. Unless noted, on success they become its caller's.
class TopFrameUnwinder {
 public:
  TopFrameUnwinder(const CodeCache& code, AddressRange stack) noexcept
      : code_(code), stack_(stack) {}

  TopFrame LeaveCompiled(const Blob& blob, Registers& registers) const noexcept;
  // The caller may be native code.
  bool LeaveStub(const Blob& blob, Registers& registers) const noexcept;
  // Leaves the registers alone for kWhole, and sets `method` for kPartial. `entry` is the entry
  // routine that the pc is in, if any.
  TopFrame LeaveInterpreter(AddressRange entry, Registers& registers,
                            uintptr_t& method) const noexcept;

 private:
  const CodeCache& code_;
  AddressRange stack_;
};

}  // namespace prof
