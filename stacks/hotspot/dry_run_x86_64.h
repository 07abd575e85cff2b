// Follows machine code forwards without running it, to see what it will do to the stack. Generated
// code has no unwind tables, but it knows its own way out: where it would return from is where the
// return address lies. Any path will do, since all must leave the stack alike.
// Context: safe in a signal handler, given the fault guard. It writes to nothing but itself.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>

#include "base/address_range.h"
#include "base/registers.h"
#include "stacks/hotspot/instruction_x86_64.h"

namespace prof {

// Throughout, 0 stands for a value that is not known.
class DryRun {
 public:
  enum class Step : uint8_t {
    kPlain,
    kCall,          // Stepped over it.
    kReturn,        // This and the rest end the run, before the instruction has any effect.
    kJumpOut,       // To a fixed address outside the code.
    kIndirectJump,  // To jump_target().
    kLost,
  };

  DryRun(const Registers& registers, AddressRange code, AddressRange stack) noexcept;

  Step Next() noexcept;
  static bool Ends(Step step) noexcept { return step >= Step::kReturn; }

  uintptr_t pc() const noexcept { return pc_; }
  uintptr_t sp() const noexcept { return values_[kRsp]; }
  uintptr_t fp() const noexcept { return values_[kRbp]; }
  uintptr_t r13() const noexcept { return values_[13]; }
  uintptr_t jump_target() const noexcept { return jump_target_; }
  // What was last popped into rdx, where exception handlers expect the throwing call's address.
  uintptr_t popped_rdx() const noexcept { return popped_rdx_; }
  // Names the last conditional branch that was not taken, for Take(); 0 if there was none.
  uintptr_t last_branch_passed() const noexcept { return last_branch_passed_; }
  // Makes the run take that branch when it first gets there.
  void Take(uintptr_t branch) noexcept { take_branch_[BranchIndex(branch)] = true; }

  // A word of the stack, as it would be by now.
  uintptr_t Load(uintptr_t address) const noexcept;
  // The registers of a caller that is returned to at `pc` with `sp`.
  Registers Caller(uintptr_t pc, uintptr_t sp) const noexcept;

 private:
  static constexpr int kRdx = 2, kRsp = 4, kRbp = 5;

  struct Write {
    uintptr_t address;
    uintptr_t value;
  };

  size_t BranchIndex(uintptr_t branch) const noexcept { return branch / 2 % take_branch_.size(); }
  Step Branch(const Instruction& instruction) noexcept;
  Step Jump(uintptr_t target) noexcept;
  Step Call() noexcept;
  void Execute(const Instruction& instruction) noexcept;
  void Calculate(const Instruction& instruction) noexcept;
  uintptr_t AddressOf(const Instruction& instruction) const noexcept;
  uintptr_t Operand(const Instruction& instruction) const noexcept;
  void Store(uintptr_t address, uintptr_t value) noexcept;
  void Push(uintptr_t value) noexcept;
  uintptr_t Pop() noexcept;

  AddressRange code_;
  AddressRange stack_;
  uintptr_t pc_;
  std::array<uintptr_t, 16> values_{};
  std::array<Write, 32> writes_;
  size_t write_count_ = 0;
  bool lost_ = false;
  std::bitset<512> take_branch_;
  uintptr_t jump_target_ = 0;
  uintptr_t popped_rdx_ = 0;
  uintptr_t last_branch_passed_ = 0;
};

}  // namespace prof
