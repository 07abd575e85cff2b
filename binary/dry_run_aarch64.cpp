#include "binary/dry_run_aarch64.h"

#include <algorithm>

namespace prof {
namespace {

constexpr int kZero = 31;  // Where it does not stand for sp.
constexpr int kFirstPreserved = 19;
constexpr int64_t kWord = sizeof(uintptr_t);
constexpr uintptr_t kLargestFrame = uintptr_t{1} << 24;

}  // namespace

std::optional<Registers> DryRun::ToReturn(const Registers& registers,
                                          bool may_be_tail_call) noexcept {
  constexpr int kMostSteps = 4000;
  DryRun run(registers);
  for (int step = 0; step < kMostSteps; ++step) {
    const Instruction instruction = run.Next();
    if (instruction.IsReturn() || (may_be_tail_call && instruction.IsIndirectJump())) {
      Registers caller = run.registers_;
      const bool names_register = instruction.Is(0xd65f0000, 0xfffffc1f);
      const int link = names_register ? instruction.rn() : Registers::kLink;
      if (!caller.Has(link) || !caller.Has(Registers::kSp)) return std::nullopt;
      caller.Set(Registers::kPc, PlainAddress(caller.Get(link)));
      caller.Forget(Registers::kLink);
      caller.set_interrupted(false);
      return caller;
    }
    if (instruction.IsTrap() || instruction.IsIndirectJump()) return std::nullopt;
  }
  return std::nullopt;
}

Instruction DryRun::Next() noexcept {
  const uintptr_t at = registers_.pc();
  const Instruction instruction = Instruction::At(at);
  const uintptr_t target = instruction.TargetFrom(at);
  const bool jumps = instruction.IsDirectJump() || (instruction.IsBranch() && Takes(at, target));
  Apply(instruction);
  registers_.Set(Registers::kPc, jumps ? target : at + Instruction::kSize);
  return instruction;
}

bool DryRun::Takes(uintptr_t branch, uintptr_t target) noexcept {
  if (branch == to_take_) {
    to_take_ = 0;
    return true;
  }
  // A branch that is met again is in a loop, and passing it did not lead out.
  if (const auto* const end = passed_.cbegin() + std::min(passed_count_, passed_.size());
      std::find(passed_.cbegin(), end, branch) == end) {
    passed_[passed_count_++ % passed_.size()] = branch;
  } else if (target > branch && patience_-- == 0) {
    patience_ = ++tries_ % 4;
    return true;
  }
  last_passed_ = branch;
  return false;
}

std::optional<uintptr_t> DryRun::Load(uintptr_t address) const noexcept {
  for (size_t i = 0; i < stored_count_; ++i) {
    if (stored_[i].address == address) return stored_[i].value;
  }
  // Below sp there are only leftovers. Far from it, x29 was no frame pointer.
  if (first_sp_ != 0 && address - first_sp_ >= kLargestFrame) return std::nullopt;
  uintptr_t word = 0;
  return SafeCopy(&word, address, kWord) ? Value(word) : std::nullopt;
}

void DryRun::Apply(Instruction instruction) noexcept {
  if (instruction.IsCall()) {
    registers_.KeepOnly(~(Registers::Bit(kFirstPreserved) - 1) & ~Registers::Bit(Registers::kLink));
  } else if (instruction.IsSystemCall()) {
    registers_.Forget(Registers::kResult);
  } else if (instruction.Is(0x08000000, 0x0a000000)) {
    Transfer(instruction);
  } else {
    Compute(instruction);
  }
}

void DryRun::Compute(Instruction instruction) noexcept {
  const int rd = instruction.rd();
  if (const std::optional<int64_t> addend = instruction.Addend()) {
    return Put(rd, Plus(instruction.rn(), *addend));
  }
  if (instruction.Is(0x8b206000, 0xbfe0fc00)) {  // add or sub of a register, as for a large frame
    const int rm = instruction.rm();
    const auto amount = static_cast<int64_t>(registers_.Get(rm));
    if (rm == kZero || !registers_.Has(rm)) return Put(rd, std::nullopt);
    return Put(rd, Plus(instruction.rn(), instruction.Bits(30, 1) != 0 ? -amount : amount));
  }
  if (const std::optional<uint64_t> mask = instruction.LogicalConstant()) {
    const int rn = instruction.rn();
    const Value value = rn == kZero ? 0 : Plus(rn, 0);
    if (value && instruction.Bits(29, 2) == 0) return Put(rd, *value & *mask);
    if (value && instruction.Bits(29, 2) == 1) return Put(rd, *value | *mask);
  }
  if (instruction.ComputesSp()) return Put(rd, std::nullopt);
  // Signing and checking leave the address itself as it is.
  if (rd == kZero || instruction.Is(0xdac10000, 0xffff8000)) return;
  if (instruction.Is(0xaa0003e0, 0xffe0ffe0)) {  // mov of a register
    return Put(rd, instruction.rm() == kZero ? 0 : Plus(instruction.rm(), 0));
  }
  if (instruction.Is(0x52800000, 0x7f800000)) {  // movz
    return Put(rd, uintptr_t{instruction.Bits(5, 16)} << (16 * instruction.Bits(21, 2)));
  }
  if (instruction.Is(0x92800000, 0xff800000)) {  // movn
    return Put(rd, ~(uintptr_t{instruction.Bits(5, 16)} << (16 * instruction.Bits(21, 2))));
  }
  const bool is_integer =
      instruction.Is(0x10000000, 0x1c000000) ||
      (instruction.Is(0x0a000000, 0x0e000000) && !instruction.Is(0x1a400000, 0x1fe00000));  // ccmp
  const bool is_from_vector = instruction.Is(0x0e002c00, 0xbfe0ec00) ||
                              (instruction.Is(0x1e200000, 0x5f20fc00) &&
                               instruction.Bits(17, 2) != 1 && instruction.Bits(16, 3) != 7);
  const bool is_from_system = instruction.Is(0xd5300000, 0xfff00000);
  if (is_integer || is_from_vector || is_from_system) Put(rd, std::nullopt);
}

void DryRun::Transfer(Instruction instruction) noexcept {
  const int base = instruction.rn();
  const bool is_vector = instruction.Bits(26, 1) != 0;
  const bool is_pair = instruction.Is(0x28000000, 0x38000000);
  const bool is_scaled = instruction.Is(0x39000000, 0x3b000000);
  if (!is_pair && !is_scaled && !instruction.Is(0x38000000, 0x3b200000)) {
    // Atomics, literals, register offsets and vector structures: none of them saves a register.
    if (instruction.Is(0x0c800000, 0xbe800000)) TransferVectors(instruction);
    const bool is_plain_store = instruction.Is(0x38200800, 0x3be00c00);
    if (!is_vector && !is_plain_store) TransferWord(true, instruction.rd(), std::nullopt);
    return;
  }

  const uint32_t size = instruction.Bits(30, 2);
  const uint32_t pair_scale = is_vector ? 2 + size : size == 2 ? 3 : 2;
  const int64_t offset = is_pair     ? instruction.SignedBits(15, 7) * (int64_t{1} << pair_scale)
                         : is_scaled ? int64_t{instruction.Bits(10, 12)} << size
                                     : instruction.SignedBits(12, 9);
  constexpr uint32_t kAfter = 1, kBefore = 3;  // When the offset is added to the base register.
  const uint32_t update = is_pair     ? instruction.Bits(23, 2)
                          : is_scaled ? 0
                                      : instruction.Bits(10, 2);
  const Value updated = Plus(base, offset);
  const bool is_prefetch = !is_pair && size == 3 && instruction.Bits(22, 2) == 2;
  if (!is_vector && !is_prefetch) {
    const bool is_load = instruction.Bits(22, is_pair ? 1 : 2) != 0;
    // Only the frame is followed: other memory may change before the code gets there.
    const bool is_followed =
        size == (is_pair ? 2 : 3) && (base == Registers::kSp || base == Registers::kFp);
    const Value address = !is_followed ? std::nullopt : update == kAfter ? Plus(base, 0) : updated;
    TransferWord(is_load, instruction.rd(), address);
    if (is_pair) {
      TransferWord(is_load, instruction.rt2(), address ? Value(*address + kWord) : std::nullopt);
    }
  }
  if (update == kAfter || update == kBefore) Put(base, updated);
}

// ld1, st1 and their like, which add to their base register afterwards.
void DryRun::TransferVectors(Instruction instruction) noexcept {
  // How many registers each opcode moves, where it moves whole ones.
  constexpr std::array<uint8_t, 16> kCounts = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
  const int rm = instruction.rm();
  Value amount = Plus(rm, 0);
  if (rm == kZero) {
    const int count = instruction.Bits(24, 1) == 0 ? kCounts[instruction.Bits(12, 4)] : 0;
    amount = count == 0 ? std::nullopt : Value(count * kWord << instruction.Bits(30, 1));
  }
  const int base = instruction.rn();
  Put(base, amount ? Plus(base, static_cast<int64_t>(*amount)) : std::nullopt);
}

void DryRun::TransferWord(bool is_load, int number, Value address) noexcept {
  if (number == kZero) return;
  if (is_load) return Put(number, address ? Load(*address) : std::nullopt);
  Stored* const end = stored_.data() + stored_count_;
  Stored* const known = std::find_if(stored_.data(), end,
                                     [&](const Stored& each) { return each.address == address; });
  if (known != end) {
    known->value = Plus(number, 0);
  } else if (address && number >= kFirstPreserved && stored_count_ < stored_.size()) {
    stored_[stored_count_++] = {*address, Plus(number, 0)};
  }
}

DryRun::Value DryRun::Plus(int number, int64_t amount) const noexcept {
  return registers_.Has(number) ? Value(registers_.Get(number) + amount) : std::nullopt;
}

void DryRun::Put(int number, Value value) noexcept {
  value ? registers_.Set(number, *value) : registers_.Forget(number);
}

}  // namespace prof
