#include <algorithm>
#include <optional>

#include "base/safe_memory.h"
#include "stacks/hotspot/instruction_x86_64.h"
#include "stacks/native/function_code.h"

namespace prof {
namespace {

constexpr uintptr_t kSlotBytes = sizeof(uintptr_t);
constexpr uintptr_t kMaxCode = 16 << 10;
constexpr int kRsp = 4, kRbp = 5;

bool Is(const Instruction& instruction, int opcode, int reg, int base) noexcept {
  return instruction.opcode == opcode && instruction.wide && instruction.direct &&
         instruction.reg == reg && instruction.base == base;
}

bool SetsFramePointer(const Instruction& instruction) noexcept {
  return Is(instruction, 0x89, kRsp, kRbp) || Is(instruction, 0x8b, kRbp, kRsp);
}

bool IsBranch(const Instruction& instruction) noexcept {
  const int row = instruction.opcode & ~0xf;
  return row == 0x70 || row == Instruction::kTwoByte + 0x80;
}

bool IsDirectJump(const Instruction& instruction) noexcept {
  return instruction.opcode == 0xe9 || instruction.opcode == 0xeb;
}

// Opcode 0xff does what its extension says.
bool IsIndirect(const Instruction& instruction, int extension) noexcept {
  return instruction.opcode == 0xff && instruction.reg % 8 == extension;
}

bool IsCall(const Instruction& instruction) noexcept {
  return instruction.opcode == 0xe8 || IsIndirect(instruction, 2);
}

bool NeverFallsThrough(const Instruction& instruction) noexcept {
  return IsDirectJump(instruction) || IsIndirect(instruction, 4) || instruction.opcode == 0xc3;
}

// By a push or a pop, or by arithmetic with a constant.
int64_t StackGrowth(const Instruction& instruction) noexcept {
  constexpr int kAdd = 0, kSubtract = 5, kPush = 6;
  constexpr auto kSlot = static_cast<int64_t>(kSlotBytes);
  const int opcode = instruction.opcode;
  if ((opcode & ~7) == 0x58) return -kSlot;
  if ((opcode & ~7) == 0x50 || opcode == 0x68 || opcode == 0x6a || IsIndirect(instruction, kPush)) {
    return kSlot;
  }
  if (opcode != 0x81 && opcode != 0x83) return 0;
  if (Is(instruction, opcode, kSubtract, kRsp)) return instruction.immediate;
  return Is(instruction, opcode, kAdd, kRsp) ? -instruction.immediate : 0;
}

// As alloca and alignment do. Compilers also align by clearing the low 8 or 16 bits.
bool MovesStackByUnknownAmount(const Instruction& instruction) noexcept {
  constexpr int kAnd = 4;
  const int opcode = instruction.opcode;
  if (opcode == 0xb4) return instruction.base == kRsp;
  if (opcode == 0x2b) return instruction.wide && instruction.reg == kRsp;
  if (!instruction.direct || instruction.base != kRsp) return false;
  if (opcode == 0x81 || opcode == 0x83) return instruction.reg == kAnd;
  return opcode == 0x29 || opcode == 0x31 || opcode == 0x89;
}

// Calls `visit` with each instruction and its end. False if it could not read them all.
template <typename Visit>
bool Sweep(AddressRange code, Visit visit) noexcept {
  for (uintptr_t at = code.begin; at < code.end;) {
    InstructionBytes bytes{};
    if (at - code.begin > kMaxCode || !SafeCopy(bytes.data(), at, bytes.size())) return false;
    const Instruction instruction = DecodeInstruction(bytes);
    if (instruction.length == 0) return false;
    at += instruction.length;
    visit(instruction, at);
  }
  return true;
}

}  // namespace

// Reads in the order of addresses. No arguments are on the stack at a branch, so the code after a
// jump or a return starts with the frame as it was at the last one.
FrameSize ReadFrameSize(AddressRange function, uintptr_t pc) noexcept {
  const AddressRange up_to_pc{function.begin, pc};
  bool has_frame = false;  // The cold part of a function has no prologue.
  bool varies = false;
  int64_t size = 0;
  std::optional<int64_t> between_calls;
  const bool whole = Sweep(up_to_pc, [&](const Instruction& instruction, uintptr_t /*end*/) {
    if (!has_frame) {
      has_frame = SetsFramePointer(instruction);
      return;
    }
    varies |= MovesStackByUnknownAmount(instruction);
    size += StackGrowth(instruction);
    // A loop that probes the stack makes the frame larger than it reads.
    varies |= IsBranch(instruction) && instruction.immediate < 0 && !between_calls && size >= 4096;
    if (IsBranch(instruction) || (!between_calls && IsCall(instruction))) between_calls = size;
    if (NeverFallsThrough(instruction)) size = between_calls.value_or(size);
  });
  return {static_cast<uintptr_t>(std::max<int64_t>(size, 0)), whole && has_frame && !varies};
}

bool JumpsInto(AddressRange function, AddressRange other) noexcept {
  bool jumps = false;
  Sweep(function, [&](const Instruction& instruction, uintptr_t end) {
    jumps |= (IsBranch(instruction) || IsDirectJump(instruction)) &&
             other.Contains(end + instruction.immediate);
  });
  return jumps;
}

}  // namespace prof
