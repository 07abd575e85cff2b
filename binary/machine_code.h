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

// kSyscallArguments says where a system call's arguments are. The kernel preserves these too.
// The relocations are those that fill a word with a symbol's address.
#ifdef __x86_64__
inline constexpr uint16_t kElfMachine = EM_X86_64;
inline constexpr std::array<uint8_t, 6> kSyscallArguments = {5, 4, 1, 10, 8, 9};
inline constexpr std::array<uint32_t, 3> kAddressRelocations = {R_X86_64_JUMP_SLOT,
                                                                R_X86_64_GLOB_DAT, R_X86_64_64};
#else
inline constexpr uint16_t kElfMachine = EM_AARCH64;
inline constexpr std::array<uint8_t, 6> kSyscallArguments = {0, 1, 2, 3, 4, 5};
inline constexpr std::array<uint32_t, 3> kAddressRelocations = {
    R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_ABS64};
#endif

inline constexpr Registers::Mask kCalleeSavedMask = Registers::CalleeSavedMask();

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

// Makes `registers` those that a signal interrupted, if they are about to return from its handler
// by code that has no usable unwind rule.
bool StepOutOfHandler(Registers& registers) noexcept;

// Makes `registers` the caller's by the frame pointer, if that points at a plausible frame. On Arm
// that does not tell the caller's sp, which is left unknown.
bool StepByFramePointer(Registers& registers) noexcept;

// Makes `registers` the caller's, for code that has no unwind rule, if the stack holds a return
// address that is believable. `uncovered` is the stretch of such code that the frame is in.
bool StepByGuess(AddressRange uncovered, Registers& registers,
                 absl::FunctionRef<bool(uintptr_t)> is_code) noexcept;

}  // namespace prof
