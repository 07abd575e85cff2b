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
  explicit DryRun(const Registers& registers) noexcept : registers_(registers) {}

  // The registers with which the function would return, by a path that takes few branches. Nothing
  // if none is found. A jump through a register ends the run too, if `may_be_tail_call`.
  static std::optional<Registers> ToReturn(const Registers& registers,
                                           bool may_be_tail_call = false) noexcept;

  // Applies an instruction to all registers but pc. A call loses those that it need not preserve.
  void Apply(Instruction instruction) noexcept;
  const Registers& registers() const noexcept { return registers_; }

 private:
  using Value = std::optional<uintptr_t>;
  struct Stored {
    uintptr_t address = 0;
    Value value;
  };

  void Compute(Instruction instruction) noexcept;
  void Transfer(Instruction instruction) noexcept;
  void TransferWord(bool is_load, int number, Value address) noexcept;
  Value Plus(int number, int64_t amount) const noexcept;
  void Put(int number, Value value) noexcept;

  Registers registers_;
  std::array<Stored, 16> stored_{};  // What a prologue would have saved.
  size_t stored_count_ = 0;
};

}  // namespace prof
