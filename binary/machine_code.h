// What unwinding and naming need to know about the processor's calling convention and instructions.
// Context: safe in a signal handler, given the fault guard. Any address may be passed.
#pragma once

#include <absl/functional/function_ref.h>
#include <elf.h>

#include <array>
#include <cstdint>
#include <optional>

#include "base/address_range.h"
#include "base/registers.h"

namespace prof {

// x86-64.
inline constexpr uint16_t kElfMachine = EM_X86_64;
inline constexpr std::array<uint8_t, 6> kCalleeSaved = {Registers::kRbx, Registers::kFp,
                                                        Registers::kR12, Registers::kR13,
                                                        Registers::kR14, Registers::kR15};

// The registers that a call preserves, as a mask.
inline constexpr uint32_t kCalleeSavedMask = [] {
  uint32_t mask = 0;
  for (const uint8_t number : kCalleeSaved) mask |= 1U << number;
  return mask;
}();

// Where a system call's arguments are. The kernel preserves these too.
inline constexpr std::array<uint8_t, 6> kSyscallArguments = {5, 4, 1, 10, 8, 9};

// Whether the instruction before `address` can be read as a call.
bool FollowsCall(uintptr_t address) noexcept;

// Where the call before `address` leads, if it is direct or goes through the GOT. A PLT entry is
// followed.
std::optional<uintptr_t> CallTargetBefore(uintptr_t address,
                                          absl::FunctionRef<bool(uintptr_t)> is_code) noexcept;

// If `code` is a PLT entry, the address of the GOT slot that it jumps through. `address` is where
// the code belongs, which differs from `code` if that is a copy.
std::optional<uintptr_t> PltSlot(uintptr_t code, uintptr_t address) noexcept;

// "clone" or "clone3" if `pc` lies in the few instructions from that system call to the new
// thread's first call; otherwise null.
const char* CloneCallBefore(uintptr_t pc) noexcept;

// For a frame that CloneCallBefore() recognises: whether this is the new thread, not its creator.
bool IsNewThread(const Registers& registers) noexcept;

// Makes `registers` the caller's by the frame pointer, if that points at a plausible frame.
bool StepByFramePointer(Registers& registers) noexcept;

// Makes `registers` the caller's, for code that has no unwind rule, if the stack holds a return
// address that is believable. `uncovered` is the stretch of such code that the frame is in.
bool StepByGuess(AddressRange uncovered, Registers& registers,
                 absl::FunctionRef<bool(uintptr_t)> is_code) noexcept;

}  // namespace prof
