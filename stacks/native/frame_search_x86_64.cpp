#include <algorithm>

#include "base/safe_memory.h"
#include "binary/eh_frame.h"
#include "binary/machine_code.h"
#include "stacks/hotspot/instruction_x86_64.h"
#include "stacks/native/frame_search.h"

namespace prof {
namespace {

constexpr uintptr_t kWord = sizeof(uintptr_t);
constexpr uintptr_t kStackAlignment = 16;
constexpr uintptr_t kMaxCode = 16 << 10;
constexpr uintptr_t kMaxSearch = 256 << 10;
constexpr int kRsp = 4, kRbp = 5;

// What a function's code says about the distance from sp up to its frame pointer.
struct FrameSize {
  uintptr_t at_least = 0;
  bool is_fixed = false;  // Apart from arguments pushed for a call.
};

bool Is(const Instruction& instruction, int opcode, int reg, int base) noexcept {
  return instruction.opcode == opcode && instruction.wide && instruction.direct &&
         instruction.reg == reg && instruction.base == base;
}

bool SetsFramePointer(const Instruction& instruction) noexcept {
  return Is(instruction, 0x89, kRsp, kRbp) || Is(instruction, 0x8b, kRbp, kRsp);
}

bool IsJump(const Instruction& instruction) noexcept {
  const int row = instruction.opcode & ~0xf;
  return row == 0x70 || row == Instruction::kTwoByte + 0x80 || instruction.opcode == 0xe9 ||
         instruction.opcode == 0xeb;
}

bool EndsPrologue(const Instruction& instruction) noexcept {
  const bool is_indirect = instruction.opcode == 0xff && instruction.reg % 8 >= 2;
  return IsJump(instruction) || is_indirect || instruction.opcode == 0xe8 ||
         instruction.opcode == 0xc3;
}

// By a push, or by arithmetic with a constant.
int64_t StackGrowth(const Instruction& instruction) noexcept {
  constexpr int kAdd = 0, kSubtract = 5;
  if ((instruction.opcode & ~7) == 0x50) return kWord;
  for (const int opcode : {0x81, 0x83}) {
    if (Is(instruction, opcode, kSubtract, kRsp)) return instruction.immediate;
    if (Is(instruction, opcode, kAdd, kRsp)) return -instruction.immediate;
  }
  return 0;
}

// As alloca and alignment do.
bool MovesStackByUnknownAmount(const Instruction& instruction) noexcept {
  constexpr int kAnd = 4;
  return Is(instruction, 0x81, kAnd, kRsp) || Is(instruction, 0x83, kAnd, kRsp) ||
         Is(instruction, 0x29, instruction.reg, kRsp) ||
         Is(instruction, 0x89, instruction.reg, kRsp) ||
         (instruction.opcode == 0x2b && instruction.wide && instruction.reg == kRsp);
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

FrameSize ReadFrameSize(AddressRange up_to_pc) noexcept {
  constexpr int64_t kMostPushedArguments = 64;
  enum { kBefore, kPrologue, kBody } part = kBefore;
  int64_t size = 0;
  bool varies = false;
  const bool whole = Sweep(up_to_pc, [&](const Instruction& instruction, uintptr_t /*end*/) {
    if (part == kBefore) {
      if (SetsFramePointer(instruction)) part = kPrologue;
      return;
    }
    if (EndsPrologue(instruction)) part = kBody;
    const int64_t growth = StackGrowth(instruction);
    if (part == kPrologue) size += growth;
    varies |=
        MovesStackByUnknownAmount(instruction) || (part == kBody && growth > kMostPushedArguments);
  });
  // Without a prologue this is the cold part of some other function.
  return {static_cast<uintptr_t>(std::max<int64_t>(size, 0)), whole && part != kBefore && !varies};
}

// Whether a call of `target` can end up in `function`: at once, by a tail call, or in a cold part.
bool LeadsInto(uintptr_t target, AddressRange function, const Modules& modules) noexcept {
  if (function.Contains(target)) return true;
  const std::optional<ModuleCode> module = modules.FindCode(target);
  const std::optional<Fde> fde = module ? FindFde(module->eh_frame_hdr, target) : std::nullopt;
  if (!fde) return false;
  bool jumps = false;
  Sweep(fde->function, [&](const Instruction& instruction, uintptr_t end) {
    jumps |= IsJump(instruction) && function.Contains(end + instruction.immediate);
  });
  return jumps;
}

}  // namespace

// A frame's unused space holds old return addresses. The prologue says how much of it to skip.
// Where that is not all of it, a return address must also follow a call that can have led here.
std::optional<uintptr_t> SearchFramePointer(AddressRange function, uintptr_t pc, uintptr_t sp,
                                            const Modules& modules,
                                            AddressRange foreign_code) noexcept {
  constexpr uintptr_t kPushedArguments = 128;
  const auto is_code = [&](uintptr_t address) {
    return foreign_code.Contains(address) || modules.FindCode(address).has_value();
  };
  const FrameSize size = ReadFrameSize({function.begin, pc});
  const uintptr_t expected = (sp + size.at_least + kWord) & ~(kStackAlignment - 1);
  const auto return_address_at = [&](uintptr_t fp) -> uintptr_t {
    const uintptr_t address = SafeLoad(fp + kWord);
    return is_code(address) && FollowsCall(address) ? address : 0;
  };
  if (size.is_fixed && return_address_at(expected) != 0) return expected;

  // Pushed arguments blur the size both ways: those of a first call look like part of the prologue.
  std::optional<uintptr_t> after_indirect_call;
  const uintptr_t lowest = std::max(expected - kPushedArguments, (sp + kWord) & -kStackAlignment);
  const uintptr_t highest = expected + (size.is_fixed ? kPushedArguments : kMaxSearch);
  for (uintptr_t fp = lowest, word = 0; fp <= highest && SafeCopy(&word, fp + kWord, kWord);
       fp += kStackAlignment) {
    const uintptr_t address = return_address_at(fp);
    if (address == 0) continue;
    if (const std::optional<uintptr_t> target = CallTargetBefore(address, is_code)) {
      if (LeadsInto(*target, function, modules)) return fp;
    } else if (!after_indirect_call) {
      after_indirect_call = fp;
    }
  }
  return after_indirect_call;
}

}  // namespace prof
