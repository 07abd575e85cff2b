// The instructions at a function's start that a jump can take the place of, and how to do their
// work elsewhere. Context: allocates; never in a signal handler. Needs the fault guard.
//
// Only one instruction ever changes, so a thread that has been interrupted, or that branches, finds
// a whole instruction wherever it goes on. One that is shorter than a jump lends it the first bytes
// of the next, as they are, and those then decide roughly where the jump leads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stacks/hotspot/instruction_x86_64.h"

namespace prof {

struct JumpSite {
  static constexpr int kJumpSize = 5;

  bool is_short() const { return room < kJumpSize; }
  // A call stays one, so that its callee returns to the function.
  bool is_call() const { return instruction.opcode == 0xe8; }
  // The jump can lead to these two and to all between.
  int64_t lowest_target() const;
  int64_t highest_target() const;

  // What takes the instruction's place.
  std::string JumpTo(uintptr_t target) const;
  // Code for the address `at` that does what the instruction does, and goes on as it would have.
  // Empty if its operand is out of reach from there.
  std::optional<std::string> MovedTo(uintptr_t at) const;

  uintptr_t address = 0;
  InstructionBytes bytes{};
  Instruction instruction;
  int room = 0;            // The bytes that may change.
  int relative_field = 0;  // Where its displacement from the pc is, if it has one.
};

// Those that each call runs once, before any branch; the short ones last.
std::vector<JumpSite> FindJumpSites(uintptr_t function, size_t size);

}  // namespace prof
