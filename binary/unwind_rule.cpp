#include "binary/unwind_rule.h"

#include <utility>

#include "binary/dwarf_expression.h"
#include "binary/dwarf_reader.h"

namespace prof {
namespace {

// DWARF 5, section 7.24. The last three hold an operand in their low six bits.
// clang-format off
enum Instruction : uint8_t {
  kNop, kSetLoc, kAdvanceLoc1, kAdvanceLoc2, kAdvanceLoc4, kOffsetExtended, kRestoreExtended,
  kUndefined, kSameValue, kRegister, kRememberState, kRestoreState, kDefCfa, kDefCfaRegister,
  kDefCfaOffset, kDefCfaExpression, kExpression, kOffsetExtendedSf, kDefCfaSf, kDefCfaOffsetSf,
  kValOffset, kValOffsetSf, kValExpression,
  kNegateSigning = 0x2d, kGnuArgsSize, kGnuNegativeOffsetExtended,
  kAdvanceLoc = 0x40, kOffset = 0x80, kRestore = 0xc0,
};
// clang-format on

class Interpreter {
 public:
  Interpreter(const Fde& fde, uintptr_t pc, UnwindRule& rule) noexcept
      : fde_(fde), pc_(pc), location_(fde.function.begin), rule_(rule) {}

  bool Run() noexcept {
    rule_.expression_base = fde_.instructions.begin;
    rule_.is_signal_frame = fde_.is_signal_frame;
    Run(fde_.common_instructions);
    initial_ = rule_.saved;
    Run(fde_.instructions);
    return ok_;
  }

 private:
  void Run(AddressRange instructions) noexcept {
    reader_ = DwarfReader(instructions);
    while (ok_ && !reader_.done() && location_ <= pc_) Execute(reader_.Byte());
    Require(reader_.ok());
  }

  void Execute(uint8_t instruction) noexcept {
    const uint8_t operand = instruction & 0x3f;
    // clang-format off
    switch (instruction < kAdvanceLoc ? instruction : instruction - operand) {
      case kNop:              return;
      case kNegateSigning:    Require(Registers::kHasLink); return;  // All addresses are stripped.
      case kGnuArgsSize:      reader_.Unsigned(); return;
      case kSetLoc:           return GoTo(reader_.Pointer(fde_.pointer_encoding));
      case kAdvanceLoc:       return Advance(operand);
      case kAdvanceLoc1:      return Advance(reader_.Byte());
      case kAdvanceLoc2:      return Advance(reader_.Fixed<uint16_t>());
      case kAdvanceLoc4:      return Advance(reader_.Fixed<uint32_t>());
      case kOffset:           return Set(operand, UnwindRule::kSavedAtOffset, UnsignedOffset());
      case kRestore:          return Restore(operand);
      case kRememberState:    return Remember();
      case kRestoreState:     return Recall();
      case kDefCfa:           ReadCfaRegister(); [[fallthrough]];
      case kDefCfaOffset:     rule_.cfa_offset = Narrow(reader_.Unsigned()); return;
      case kDefCfaSf:         ReadCfaRegister(); [[fallthrough]];
      case kDefCfaOffsetSf:   rule_.cfa_offset = Narrow(SignedOffset()); return;
      case kDefCfaRegister:   return ReadCfaRegister();
      case kDefCfaExpression: rule_.cfa_expression = Narrow(SkipExpression()); return;
      default:                return ExecuteFor(reader_.Unsigned(), instruction);
    }
    // clang-format on
  }

  // The instructions whose first operand is a register's number.
  void ExecuteFor(uint64_t number, uint8_t instruction) noexcept {
    // clang-format off
    switch (instruction) {
      case kRestoreExtended:  return Restore(number);
      case kUndefined:        return Set(number, UnwindRule::kUndefined, 0);
      case kSameValue:        return Set(number, UnwindRule::kUnchanged, 0);
      case kRegister:         return Set(number, UnwindRule::kInRegister, reader_.Unsigned());
      case kOffsetExtended:   return Set(number, UnwindRule::kSavedAtOffset, UnsignedOffset());
      case kOffsetExtendedSf: return Set(number, UnwindRule::kSavedAtOffset, SignedOffset());
      case kValOffset:        return Set(number, UnwindRule::kIsOffset, UnsignedOffset());
      case kValOffsetSf:      return Set(number, UnwindRule::kIsOffset, SignedOffset());
      case kExpression:       return Set(number, UnwindRule::kSavedAtExpression, SkipExpression());
      case kValExpression:    return Set(number, UnwindRule::kIsExpression, SkipExpression());
      case kGnuNegativeOffsetExtended:
                              return Set(number, UnwindRule::kSavedAtOffset, -UnsignedOffset());
      default:                ok_ = false;
    }
    // clang-format on
  }

  bool Require(bool condition) noexcept { return ok_ = ok_ && condition; }
  // Operands are two's complement, and unsigned so that corrupt ones wrap.
  int32_t Narrow(uint64_t value) noexcept {
    Require(std::in_range<int32_t>(static_cast<int64_t>(value)));
    return static_cast<int32_t>(value);
  }
  uint64_t UnsignedOffset() noexcept { return reader_.Unsigned() * fde_.data_alignment; }
  uint64_t SignedOffset() noexcept {
    return static_cast<uint64_t>(reader_.Signed()) * fde_.data_alignment;
  }
  uint64_t SkipExpression() noexcept {
    const uint64_t distance = reader_.position() - rule_.expression_base;
    reader_.Block();
    return distance;
  }

  void GoTo(uintptr_t address) noexcept { location_ = address + fde_.bias; }
  void Advance(uint64_t steps) noexcept { location_ += steps * fde_.code_alignment; }

  void ReadCfaRegister() noexcept {
    rule_.cfa_register = std::min<uint64_t>(reader_.Unsigned(), Registers::kCount);
    rule_.cfa_expression.reset();
  }

  // Vector registers are of no use to a stack walk.
  void Set(uint64_t number, UnwindRule::Kind kind, uint64_t operand) noexcept {
    if (number < Registers::kCount) rule_.saved[number] = {kind, Narrow(operand)};
  }
  void Restore(uint64_t number) noexcept {
    if (number < Registers::kCount) rule_.saved[number] = initial_[number];
  }

  void Remember() noexcept {
    if (Require(depth_ < remembered_.size())) remembered_[depth_++] = rule_;
  }
  void Recall() noexcept {
    if (Require(depth_ > 0)) rule_ = remembered_[--depth_];
  }

  const Fde& fde_;
  const uintptr_t pc_;
  uintptr_t location_;
  UnwindRule& rule_;
  DwarfReader reader_{{}};
  decltype(UnwindRule::saved) initial_{};
  std::array<UnwindRule, 3> remembered_;  // Compilers nest one deep.
  size_t depth_ = 0;
  bool ok_ = true;
};

std::optional<uintptr_t> ValueOf(uint64_t number, const Registers& registers) noexcept {
  if (number >= Registers::kCount || !registers.Has(static_cast<int>(number))) return std::nullopt;
  return registers.Get(static_cast<int>(number));
}

std::optional<uintptr_t> Evaluate(const UnwindRule& rule, int32_t distance,
                                  const Registers& registers,
                                  std::optional<uintptr_t> cfa) noexcept {
  // The interpreter has checked that the block lies within its entry.
  DwarfReader reader({rule.expression_base + distance, UINTPTR_MAX});
  return EvaluateExpression(reader.Block(), registers, cfa);
}

std::optional<uintptr_t> Load(std::optional<uintptr_t> address) noexcept {
  uintptr_t value;
  if (!address || !SafeCopy(&value, *address, sizeof value)) return std::nullopt;
  return value;
}

// The caller's value of a register.
std::optional<uintptr_t> Recover(const UnwindRule& rule, int number, uintptr_t cfa,
                                 const Registers& registers) noexcept {
  const auto [kind, operand] = rule.saved[number];
  switch (kind) {
    case UnwindRule::kUnchanged:
      if (number == Registers::kPc) break;
      return number == Registers::kSp ? cfa : ValueOf(number, registers);
    case UnwindRule::kUndefined:
      break;
    case UnwindRule::kSavedAtOffset:
      return Load(cfa + operand);
    case UnwindRule::kIsOffset:
      return cfa + operand;
    case UnwindRule::kInRegister:
      return ValueOf(operand, registers);
    case UnwindRule::kSavedAtExpression:
      return Load(Evaluate(rule, operand, registers, cfa));
    case UnwindRule::kIsExpression:
      return Evaluate(rule, operand, registers, cfa);
  }
  return std::nullopt;
}

// On a processor with a link register, which an entry leaves to be the caller's pc.
void ReturnThrough(int32_t column, UnwindRule& rule) noexcept {
  // In older glibc, the rules for lazy binding leave out the two words that the PLT has pushed.
  constexpr int32_t kPushed = 16;
  if (const auto [kind, operand] = rule.saved[column];
      kind == UnwindRule::kSavedAtOffset && operand == kPushed / 2 && !rule.is_signal_frame &&
      rule.cfa_register == Registers::kSp && rule.cfa_offset < INT32_MAX - kPushed) {
    rule.cfa_offset += kPushed;
    for (UnwindRule::Location& each : rule.saved) {
      if (each.kind == kind && each.operand > INT32_MIN + kPushed) each.operand -= kPushed;
    }
  }
  const UnwindRule::Location link = rule.saved[column];
  rule.saved[Registers::kPc] = link.kind == UnwindRule::kUnchanged
                                   ? UnwindRule::Location{UnwindRule::kInRegister, column}
                                   : link;
  rule.saved[Registers::kLink] = {UnwindRule::kUndefined};
}

std::optional<int8_t> SlotOf(UnwindRule::Location location) noexcept {
  constexpr int kWord = sizeof(uintptr_t);
  if (location.kind != UnwindRule::kSavedAtOffset || location.operand % kWord != 0 ||
      location.operand / kWord < INT8_MIN || location.operand / kWord >= CompactRule::kInLink) {
    return std::nullopt;
  }
  return static_cast<int8_t>(location.operand / kWord);
}

}  // namespace

std::optional<UnwindRule> UnwindRule::At(const Fde& fde, uintptr_t pc) noexcept {
  std::optional<UnwindRule> rule(std::in_place);
  const uint64_t column = fde.return_address_register;
  const bool is_possible = Registers::kHasLink ? column < Registers::kSp : column == Registers::kPc;
  if (!is_possible || !Interpreter(fde, pc, *rule).Run()) {
    rule.reset();
  } else if (Registers::kHasLink) {
    ReturnThrough(static_cast<int32_t>(column), *rule);
  }
  return rule;
}

StepResult UnwindRule::Step(Registers& registers) const noexcept {
  if (is_outermost()) return StepResult::kOutermost;
  std::optional<uintptr_t> cfa = cfa_expression
                                     ? Evaluate(*this, *cfa_expression, registers, std::nullopt)
                                     : ValueOf(cfa_register, registers);
  if (!cfa) return StepResult::kUnknownRegister;
  if (!cfa_expression) *cfa += cfa_offset;

  Registers caller;
  for (int number = 0; number < Registers::kCount; ++number) {
    if (const auto value = Recover(*this, number, *cfa, registers)) caller.Set(number, *value);
  }
  if (Registers::kHasLink) {
    if (!caller.Has(Registers::kPc)) return StepResult::kUnknownRegister;
    caller.Set(Registers::kPc, PlainAddress(caller.pc()));
  }
  // A handler may run on another stack, and longjmp or vfork may be caught with no frame at all.
  const bool may_go_back = is_signal_frame || registers.interrupted();
  if (caller.pc() == 0 || (caller.sp() <= registers.sp() && !may_go_back)) {
    return StepResult::kBadStack;
  }
  caller.set_interrupted(is_signal_frame);
  registers = caller;
  return StepResult::kStepped;
}

std::optional<CompactRule> CompactRule::From(const UnwindRule& rule) noexcept {
  constexpr auto& kCalleeSaved = Registers::kCalleeSaved;
  static_assert(kCalleeSaved.size() <= std::tuple_size_v<decltype(slots)>);
  if (rule.is_outermost()) return CompactRule{.is_outermost = true};
  const UnwindRule::Location link = rule.saved[Registers::kPc];
  const bool is_leaf = Registers::kHasLink && link.kind == UnwindRule::kInRegister &&
                       link.operand == Registers::kLink;
  const std::optional<int8_t> return_slot = is_leaf ? kInLink : SlotOf(link);
  if (!return_slot || rule.is_signal_frame || rule.cfa_expression ||
      rule.cfa_register >= Registers::kCount ||
      rule.saved[Registers::kSp].kind != UnwindRule::kUnchanged) {
    return std::nullopt;
  }
  CompactRule compact{.cfa_offset = rule.cfa_offset,
                      .cfa_register = rule.cfa_register,
                      .return_address_slot = *return_slot};
  for (size_t i = 0; i < kCalleeSaved.size(); ++i) {
    const UnwindRule::Location location = rule.saved[kCalleeSaved[i]];
    if (location.kind == UnwindRule::kUnchanged) continue;
    const std::optional<int8_t> slot = SlotOf(location);
    if (!slot) return std::nullopt;
    compact.slots[i] = *slot;
    compact.saved_mask |= 1U << i;
  }
  return compact;
}

}  // namespace prof
