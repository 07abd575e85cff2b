#include <sys/syscall.h>

#include <csignal>
#include <cstddef>

#include "base/safe_memory.h"
#include "binary/dry_run_aarch64.h"
#include "binary/instruction_aarch64.h"
#include "binary/machine_code.h"

namespace prof {
namespace {

constexpr uintptr_t kWord = sizeof(uintptr_t);
constexpr uintptr_t kStep = Instruction::kSize;
constexpr uintptr_t kMaxFrameSize = 1 << 20;

// Whether `address` holds "mov x8, NUMBER; svc 0", or the same with w8.
bool MakesSystemCall(uintptr_t address, uint32_t number) noexcept {
  return Instruction::At(address).Is(0x52800008 | number << 5, 0x7fffffff) &&
         Instruction::At(address + kStep).IsSystemCall();
}

bool CanBeReturnedTo(uintptr_t address) noexcept {
  return FollowsCall(address) || MakesSystemCall(address, SYS_rt_sigreturn);
}

// Linkers write no unwind rules for the PLT, nor for the veneers that extend a call's reach.
bool IsInTrampoline(uintptr_t pc) noexcept {
  constexpr int kLongest = 6;
  for (int i = 0; i < kLongest; ++i) {
    const Instruction instruction = Instruction::At(pc + i * kStep);
    if (instruction.IsIndirectJump()) return instruction.rn() == 16 || instruction.rn() == 17;
    const bool is_hint = instruction.Is(0xd503201f, 0xfffff01f);
    if (!is_hint && instruction.rd() != 16 && instruction.rd() != 17) return false;
  }
  return false;
}

}  // namespace

bool FollowsCall(uintptr_t address) noexcept { return Instruction::At(address - kStep).IsCall(); }

std::optional<uintptr_t> CallTargetBefore(uintptr_t address,
                                          absl::FunctionRef<bool(uintptr_t)> is_code) noexcept {
  const Instruction call = Instruction::At(address - kStep);
  if (!call.IsDirectCall()) return std::nullopt;
  const uintptr_t target = call.TargetFrom(address - kStep);
  if (!is_code(target)) return std::nullopt;
  const std::optional<uintptr_t> slot = PltSlot(target, target);
  return slot ? SafeLoad(*slot) : target;
}

// "adrp x16, PAGE; ldr x17, [x16, OFFSET]", perhaps after a landing pad.
std::optional<uintptr_t> PltSlot(uintptr_t code, uintptr_t address) noexcept {
  constexpr uint32_t kLandingPad = 0xd503245f;
  constexpr int64_t kPage = 4096;
  const uintptr_t at = Instruction::At(code).Is(kLandingPad) ? kStep : 0;
  const Instruction page = Instruction::At(code + at);
  const Instruction load = Instruction::At(code + at + kStep);
  if (!page.Is(0x90000010, 0x9f00001f) || !load.Is(0xf9400211, 0xffc003ff)) return std::nullopt;
  const int64_t pages = page.SignedBits(5, 19) * 4 + page.Bits(29, 2);
  return ((address + at) & -kPage) + pages * kPage + load.Bits(10, 12) * kWord;
}

const char* CloneCallBefore(uintptr_t pc) noexcept {
  constexpr uintptr_t kReach = 16 * kStep;
  constexpr uint32_t kClone3 = 435;  // Older headers lack SYS_clone3.
  for (uintptr_t back = kStep; back <= kReach; back += kStep) {
    const uintptr_t at = (pc & -kStep) - back;
    if (MakesSystemCall(at, SYS_clone)) return "clone";
    if (MakesSystemCall(at, kClone3)) return "clone3";
  }
  return nullptr;
}

bool IsNewThread(const Registers& registers) noexcept {
  // Only the new thread makes calls here, and only it gets 0 from the system call.
  return !registers.interrupted() ||
         (registers.Has(Registers::kResult) && registers.Get(Registers::kResult) == 0);
}

bool StepOutOfHandler(Registers& registers) noexcept {
  if (!MakesSystemCall(registers.pc(), SYS_rt_sigreturn) &&
      !MakesSystemCall(registers.pc() - kStep, SYS_rt_sigreturn)) {
    return false;
  }
  // The kernel stores x0 to x30, sp and pc in the order of their DWARF numbers.
  const uintptr_t saved =
      registers.sp() + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
  if (SafeLoad(saved + Registers::kSp * kWord) == 0) return false;
  for (int number = 0; number < Registers::kCount; ++number) {
    registers.Set(number, SafeLoad(saved + number * kWord));
  }
  registers.set_interrupted(true);
  return true;
}

// The pair of saved registers may be anywhere in a frame: GCC puts it low, and Clang high.
bool StepByFramePointer(Registers& registers) noexcept {
  const uintptr_t fp = registers.fp();
  if (fp == 0 || fp % kWord != 0) return false;
  if (registers.Has(Registers::kSp) && fp - registers.sp() >= kMaxFrameSize) return false;
  const uintptr_t caller_fp = SafeLoad(fp);
  const uintptr_t return_address = PlainAddress(SafeLoad(fp + kWord));
  if (!CanBeReturnedTo(return_address)) return false;
  registers.KeepOnly(0);
  registers.Set(Registers::kPc, return_address);
  if (caller_fp > fp && caller_fp - fp < kMaxFrameSize) registers.Set(Registers::kFp, caller_fp);
  registers.set_interrupted(false);
  return true;
}

// Instructions have one length and frames are left in few ways, so the code itself can tell.
bool StepByGuess(AddressRange /*uncovered*/, Registers& registers,
                 absl::FunctionRef<bool(uintptr_t)> is_code) noexcept {
  const std::optional<Registers> returned =
      DryRun::ToReturn(registers, IsInTrampoline(registers.pc()));
  if (returned && is_code(returned->pc()) && CanBeReturnedTo(returned->pc()) &&
      returned->sp() - registers.sp() < kMaxFrameSize) {
    registers = *returned;
    return true;
  }
  // A function that has made no call may have no frame, and then the pointer is its caller's.
  return !registers.interrupted() && StepByFramePointer(registers);
}

}  // namespace prof
