// Works out what code would do to its registers and its frame, without running it. Values that it
// cannot work out become unknown. Context: safe in a signal handler, given the fault guard.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "base/registers.h"
#include "binary/instruction_aarch64.h"

namespace prof {

class DryRun {
 public:
  explicit DryRun(const Registers& registers) noexcept
      : registers_(registers), first_sp_(registers.sp()) {}

  // The registers with which the function would return, by a path that takes few branches. Nothing
  // if none is found. A jump through a register ends the run too, if `may_be_tail_call`.
  static std::optional<Registers> ToReturn(const Registers& registers,
                                           bool may_be_tail_call = false) noexcept;

  // Applies an instruction to all registers but pc. A call loses those that it need not preserve.
  void Apply(Instruction instruction) noexcept;
  // Applies the instruction at pc, and moves on: over a call, and past a branch unless that would
  // stay in a loop. One that returns, traps or jumps through a register is only stepped over.
  Instruction Next() noexcept;
  // The last branch that was not taken, or 0; and a branch to take when the run gets there.
  uintptr_t last_branch_passed() const noexcept { return last_passed_; }
  void Take(uintptr_t branch) noexcept { to_take_ = branch; }

  const Registers& registers() const noexcept { return registers_; }
  // A word of the stack, as it would be by now.
  std::optional<uintptr_t> Load(uintptr_t address) const noexcept;

 private:
  using Value = std::optional<uintptr_t>;
  struct Stored {
    uintptr_t address = 0;
    Value value;
  };

  bool Takes(uintptr_t branch, uintptr_t target) noexcept;
  void Compute(Instruction instruction) noexcept;
  void Transfer(Instruction instruction) noexcept;
  void TransferVectors(Instruction instruction) noexcept;
  void TransferWord(bool is_load, int number, Value address) noexcept;
  Value Plus(int number, int64_t amount) const noexcept;
  void Put(int number, Value value) noexcept;

  Registers registers_;
  uintptr_t first_sp_;
  std::array<Stored, 16> stored_{};  // What a prologue would have saved.
  size_t stored_count_ = 0;
  std::array<uintptr_t, 16> passed_{};
  size_t passed_count_ = 0;
  uintptr_t last_passed_ = 0;
  uintptr_t to_take_ = 0;
  int patience_ = 0;  // Varies, so that each way out of a loop gets its turn.
  int tries_ = 0;
};

}  // namespace prof
