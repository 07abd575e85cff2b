// How to get from a frame's registers to its caller's, at one pc: in full, as call frame
// information (CFI) gives it, and in a compact form that fits nearly all compiled code.
// Context: safe in a signal handler, given the fault guard.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>

#include "base/registers.h"
#include "base/safe_memory.h"
#include "binary/eh_frame.h"
#include "binary/machine_code.h"

namespace prof {

// Only kStepped changes the registers. A step leaves scratch registers as they are: no compiled
// caller's rule uses them, but assembly may keep its frame in one across a call to its own helper.
enum class StepResult : uint8_t {
  kStepped,
  kOutermost,
  kNoRule,
  kBadRule,
  kUnknownRegister,
  kBadStack,
};

// The canonical frame address (CFA) is the caller's sp.
struct UnwindRule {
  enum Kind : uint8_t {
    kUnchanged,
    kUndefined,
    kSavedAtOffset,      // From the CFA.
    kIsOffset,           // From the CFA.
    kInRegister,         //
    kSavedAtExpression,  // The operand is the expression's distance from `expression_base`.
    kIsExpression,       // Likewise.
  };
  struct Location {
    Kind kind = kUnchanged;
    int32_t operand = 0;
  };

  // Runs the entry's instructions up to `pc`. Nothing if they are malformed. The return address is
  // given as the caller's pc, whichever register the entry names for it.
  static std::optional<UnwindRule> At(const Fde& fde, uintptr_t pc) noexcept;

  bool is_outermost() const noexcept { return saved[Registers::kPc].kind == kUndefined; }
  StepResult Step(Registers& registers) const noexcept;

  uintptr_t expression_base = 0;
  std::optional<int32_t> cfa_expression;  // If set, it overrides the register and offset.
  int32_t cfa_offset = 0;
  uint8_t cfa_register = Registers::kCount;
  bool is_signal_frame = false;
  std::array<Location, Registers::kCount> saved{};
};

// CFA = register + offset, with the return address and callee-saved registers stored near it.
struct CompactRule {
  static constexpr int8_t kInLink = INT8_MAX;  // The slot of a return address that is not stored.

  // Nothing if `rule` does not have that form.
  static std::optional<CompactRule> From(const UnwindRule& rule) noexcept;

  StepResult Step(Registers& registers) const noexcept {
    constexpr intptr_t kWord = sizeof(uintptr_t);
    if (is_outermost) return StepResult::kOutermost;
    if (!registers.Has(cfa_register)) return StepResult::kUnknownRegister;
    const uintptr_t cfa = registers.Get(cfa_register) + cfa_offset;
    const bool is_leaf = Registers::kHasLink && return_address_slot == kInLink;
    if (is_leaf && !registers.Has(Registers::kLink)) return StepResult::kUnknownRegister;
    if (cfa <= registers.sp() - (is_leaf ? 1 : 0)) return StepResult::kBadStack;
    const uintptr_t return_address = PlainAddress(
        is_leaf ? registers.Get(Registers::kLink) : SafeLoad(cfa + return_address_slot * kWord));
    if (return_address == 0) return StepResult::kBadStack;

    for (unsigned mask = saved_mask; mask != 0; mask &= mask - 1) {
      const int index = std::countr_zero(mask);
      registers.Set(Registers::kCalleeSaved[index], SafeLoad(cfa + slots[index] * kWord));
    }
    if (Registers::kHasLink) registers.Forget(Registers::kLink);
    registers.Set(Registers::kSp, cfa);
    registers.Set(Registers::kPc, return_address);
    registers.set_interrupted(false);
    return StepResult::kStepped;
  }

  int32_t cfa_offset;
  uint8_t cfa_register;
  bool is_outermost;
  int8_t return_address_slot;   // Slots count words from the CFA.
  uint8_t saved_mask;           // Which of `slots` are in use.
  std::array<int8_t, 8> slots;  // Indexed as Registers::kCalleeSaved is.
};

}  // namespace prof
