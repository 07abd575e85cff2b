#include "binary/dwarf_expression.h"

#include <array>

#include "base/safe_memory.h"
#include "binary/dwarf_reader.h"

namespace prof {
namespace {

// DWARF 5, section 7.7.1.
// clang-format off
enum Operation : uint8_t {
  kAddr = 0x03, kDeref = 0x06,
  kConst1u = 0x08, kConst1s, kConst2u, kConst2s, kConst4u, kConst4s, kConst8u, kConst8s, kConstu,
  kConsts, kDup, kDrop, kOver, kPick, kSwap, kRot,
  kAbs = 0x19, kAnd, kDiv, kMinus, kMod, kMul, kNeg, kNot, kOr, kPlus, kPlusUconst, kShl, kShr,
  kShra, kXor, kBra, kEq, kGe, kGt, kLe, kLt, kNe, kSkip,
  kLit0 = 0x30, kLit31 = 0x4f, kBreg0 = 0x70, kBreg31 = 0x8f,
  kBregx = 0x92, kDerefSize = 0x94, kNop = 0x96,
};
// clang-format on

std::optional<uint64_t> Combine(uint8_t operation, uint64_t a, uint64_t b) noexcept {
  const auto signed_a = static_cast<int64_t>(a);
  const auto signed_b = static_cast<int64_t>(b);
  if ((operation == kDiv || operation == kMod) && b == 0) return std::nullopt;
  // clang-format off
  switch (operation) {
    case kAnd:   return a & b;
    case kDiv:   return signed_b == -1 ? -a : signed_a / signed_b;
    case kMinus: return a - b;
    case kMod:   return a % b;
    case kMul:   return a * b;
    case kOr:    return a | b;
    case kPlus:  return a + b;
    case kShl:   return b < 64 ? a << b : 0;
    case kShr:   return b < 64 ? a >> b : 0;
    case kShra:  return signed_a >> (b < 64 ? b : 63);
    case kXor:   return a ^ b;
    case kEq:    return a == b;
    case kGe:    return signed_a >= signed_b;
    case kGt:    return signed_a > signed_b;
    case kLe:    return signed_a <= signed_b;
    case kLt:    return signed_a < signed_b;
    case kNe:    return a != b;
    default:     return std::nullopt;
  }
  // clang-format on
}

class Machine {
 public:
  Machine(AddressRange expression, const Registers& registers) noexcept
      : expression_(expression), reader_(expression), registers_(registers) {}

  std::optional<uintptr_t> Run(std::optional<uintptr_t> first) noexcept {
    constexpr int kMaxSteps = 256;
    if (first) Push(*first);
    for (int steps = 0; ok_ && !reader_.done(); ++steps) {
      if (steps == kMaxSteps) return std::nullopt;
      Execute(reader_.Byte());
    }
    const uint64_t result = Pop();
    if (!ok_ || !reader_.ok()) return std::nullopt;
    return result;
  }

 private:
  void Execute(uint8_t operation) noexcept {
    if (operation >= kLit0 && operation <= kLit31) return Push(operation - kLit0);
    if (operation >= kBreg0 && operation <= kBreg31) return PushRegister(operation - kBreg0);
    // clang-format off
    switch (operation) {
      case kAddr:
      case kConst8u:
      case kConst8s:    return Push(reader_.Fixed<uint64_t>());
      case kConst1u:    return Push(reader_.Byte());
      case kConst1s:    return Push(static_cast<uint64_t>(reader_.Fixed<int8_t>()));
      case kConst2u:    return Push(reader_.Fixed<uint16_t>());
      case kConst2s:    return Push(reader_.Fixed<int16_t>());
      case kConst4u:    return Push(reader_.Fixed<uint32_t>());
      case kConst4s:    return Push(reader_.Fixed<int32_t>());
      case kConstu:     return Push(reader_.Unsigned());
      case kConsts:     return Push(reader_.Signed());
      case kBregx:      return PushRegister(reader_.Unsigned());
      case kDeref:      return Dereference(sizeof(uintptr_t));
      case kDerefSize:  return Dereference(reader_.Byte());
      case kDup:        return Push(Peek(0));
      case kOver:       return Push(Peek(1));
      case kPick:       return Push(Peek(reader_.Byte()));
      case kDrop:       Pop(); return;
      case kSwap:       return Bury(1);
      case kRot:        return Bury(2);
      case kAbs:        return Push(static_cast<int64_t>(Peek(0)) < 0 ? -Pop() : Pop());
      case kNeg:        return Push(-Pop());
      case kNot:        return Push(~Pop());
      case kPlusUconst: return Push(Pop() + reader_.Unsigned());
      case kSkip:       return JumpIf(true);
      case kBra:        return JumpIf(Pop() != 0);
      case kNop:        return;
      default:          break;
    }
    // clang-format on
    const uint64_t b = Pop();
    const std::optional<uint64_t> result = Combine(operation, Pop(), b);
    if (Require(result.has_value())) Push(*result);
  }

  bool Require(bool condition) noexcept { return ok_ = ok_ && condition; }
  void Push(uint64_t value) noexcept {
    if (Require(size_ < stack_.size())) stack_[size_++] = value;
  }
  uint64_t Pop() noexcept { return Require(size_ > 0) ? stack_[--size_] : 0; }
  uint64_t Peek(size_t depth) noexcept {
    return Require(depth < size_) ? stack_[size_ - 1 - depth] : 0;
  }

  // Moves the top value down by `depth` places.
  void Bury(size_t depth) noexcept {
    if (!Require(depth < size_)) return;
    for (size_t i = 1; i <= depth; ++i) std::swap(stack_[size_ - i], stack_[size_ - i - 1]);
  }

  void PushRegister(uint64_t number) noexcept {
    if (Require(number < Registers::kCount && registers_.Has(static_cast<int>(number)))) {
      Push(registers_.Get(static_cast<int>(number)) + reader_.Signed());
    }
  }

  void Dereference(size_t size) noexcept {
    const uintptr_t address = Pop();
    uint64_t value = 0;
    if (Require(ok_ && size <= sizeof value && SafeCopy(&value, address, size))) Push(value);
  }

  void JumpIf(bool condition) noexcept {
    const auto distance = reader_.Fixed<int16_t>();
    const uintptr_t target = reader_.position() + distance;
    if (condition &&
        Require(reader_.ok() && target >= expression_.begin && target <= expression_.end)) {
      reader_ = DwarfReader({target, expression_.end});
    }
  }

  AddressRange expression_;
  DwarfReader reader_;
  const Registers& registers_;
  std::array<uint64_t, 16> stack_{};
  size_t size_ = 0;
  bool ok_ = true;
};

}  // namespace

std::optional<uintptr_t> EvaluateExpression(AddressRange expression, const Registers& registers,
                                            std::optional<uintptr_t> first) noexcept {
  return Machine(expression, registers).Run(first);
}

}  // namespace prof
