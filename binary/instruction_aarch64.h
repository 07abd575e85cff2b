// The fields of an A64 instruction, and the kinds that matter to a stack walk. The encodings are in
// the Arm Architecture Reference Manual, chapter C4.
// Context: safe in a signal handler, given the fault guard.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>

#include "base/safe_memory.h"

namespace prof {

class Instruction {
 public:
  static constexpr uintptr_t kSize = 4;

  // Memory that cannot be read gives an undefined instruction.
  static Instruction At(uintptr_t address) noexcept {
    return Instruction(address % kSize == 0 ? SafeLoad<uint32_t>(address) : 0);
  }
  constexpr explicit Instruction(uint32_t word) noexcept : word_(word) {}

  constexpr bool Is(uint32_t pattern, uint32_t mask = ~0U) const noexcept {
    return (word_ & mask) == pattern;
  }
  constexpr uint32_t Bits(int lowest, int count) const noexcept {
    return word_ >> lowest & ((1U << count) - 1);
  }
  constexpr int64_t SignedBits(int lowest, int count) const noexcept {
    return static_cast<int32_t>(word_ << (32 - lowest - count)) >> (32 - count);
  }
  // Register 31 is sp or zero, by the kind of instruction.
  constexpr int rd() const noexcept { return static_cast<int>(Bits(0, 5)); }
  constexpr int rn() const noexcept { return static_cast<int>(Bits(5, 5)); }
  constexpr int rt2() const noexcept { return static_cast<int>(Bits(10, 5)); }
  constexpr int rm() const noexcept { return static_cast<int>(Bits(16, 5)); }

  // The indirect ones come with and without pointer authentication.
  constexpr bool IsDirectCall() const noexcept { return Is(0x94000000, 0xfc000000); }
  constexpr bool IsIndirectCall() const noexcept { return Is(0xd63f0000, 0xfefff000); }
  constexpr bool IsCall() const noexcept { return IsDirectCall() || IsIndirectCall(); }
  constexpr bool IsDirectJump() const noexcept { return Is(0x14000000, 0xfc000000); }
  constexpr bool IsIndirectJump() const noexcept { return Is(0xd61f0000, 0xfefff000); }
  constexpr bool IsReturn() const noexcept { return Is(0xd65f0000, 0xfffff000); }
  // b.cond, cbz, cbnz, tbz and tbnz.
  constexpr bool IsBranch() const noexcept {
    return Is(0x54000000, 0xff000000) || Is(0x34000000, 0x7c000000);
  }
  constexpr bool IsSystemCall() const noexcept { return Is(0xd4000001); }
  // udf, brk, hlt and their like.
  constexpr bool IsTrap() const noexcept {
    return Is(0, 0xffff0000) || (Is(0xd4000000, 0xff000000) && !IsSystemCall());
  }

  // For a direct call or jump, or a branch, that is at `address`.
  constexpr uintptr_t TargetFrom(uintptr_t address) const noexcept {
    const int64_t steps = !IsBranch()                  ? SignedBits(0, 26)
                          : Is(0x36000000, 0x7e000000) ? SignedBits(5, 14)
                                                       : SignedBits(5, 19);
    return address + steps * kSize;
  }

  // What a 64-bit `add` or `sub` of a constant adds to rn. A move from or to sp is one of these.
  constexpr std::optional<int64_t> Addend() const noexcept {
    if (!Is(0x91000000, 0xbf800000)) return std::nullopt;
    const int64_t amount = int64_t{Bits(10, 12)} << (12 * Bits(22, 1));
    return Bits(30, 1) != 0 ? -amount : amount;
  }

  // The constant of a 64-bit and, orr, eor or ands, if it is one rotated run of ones.
  constexpr std::optional<uint64_t> LogicalConstant() const noexcept {
    if (!Is(0x92400000, 0x9fc00000)) return std::nullopt;
    return std::rotr((uint64_t{2} << Bits(10, 6)) - 1, static_cast<int>(Bits(16, 6)));
  }

  // Whether this is arithmetic whose result goes to sp. The last kind is SVE's addvl and addpl.
  constexpr bool ComputesSp() const noexcept {
    const bool is_logical = Is(0x12000000, 0x1f800000) && Bits(29, 2) != 3;
    return rd() == 31 && (Is(0x11000000, 0x3f800000) || Is(0x0b200000, 0x3fe00000) || is_logical ||
                          Is(0x04205000, 0xffa0f800));
  }

 private:
  uint32_t word_;
};

}  // namespace prof
