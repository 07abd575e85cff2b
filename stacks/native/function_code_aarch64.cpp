#include <algorithm>

#include "base/registers.h"
#include "binary/instruction_aarch64.h"
#include "stacks/native/function_code.h"

namespace prof {
namespace {

constexpr uintptr_t kMaxCode = 64 << 10;

uintptr_t EndOfReading(AddressRange function) noexcept {
  return std::min(function.end, function.begin + kMaxCode);
}

}  // namespace

// Arguments are never pushed, so after its prologue a frame has one size, unless it varies freely.
FrameSize ReadFrameSize(AddressRange function, uintptr_t /*pc*/) noexcept {
  bool has_frame = false, is_in_prologue = true, varies = false;
  int64_t size = 0;
  for (uintptr_t at = function.begin; at < EndOfReading(function); at += Instruction::kSize) {
    const Instruction instruction = Instruction::At(at);
    const std::optional<int64_t> addend =
        instruction.rn() == Registers::kSp ? instruction.Addend() : std::nullopt;
    if (!has_frame) {
      has_frame = addend && instruction.rd() == Registers::kFp;
      size = has_frame ? *addend : 0;
    } else if (!instruction.ComputesSp()) {
      is_in_prologue &= !instruction.IsCall() && !instruction.IsBranch();
    } else if (addend && *addend < 0 && is_in_prologue) {
      size -= *addend;
    } else {
      varies |= !addend || *addend < 0;
    }
  }
  return {static_cast<uintptr_t>(std::max<int64_t>(size, 0)), has_frame && !varies};
}

bool JumpsInto(AddressRange function, AddressRange other) noexcept {
  for (uintptr_t at = function.begin; at < EndOfReading(function); at += Instruction::kSize) {
    const Instruction instruction = Instruction::At(at);
    // Compilers keep x16 and x17 for tail calls through a pointer, such as those of our hooks.
    if (instruction.IsIndirectJump() && (instruction.rn() == 16 || instruction.rn() == 17))
      return true;
    if ((instruction.IsBranch() || instruction.IsDirectJump()) &&
        other.Contains(instruction.TargetFrom(at))) {
      return true;
    }
  }
  return false;
}

}  // namespace prof
