#include "binary/dry_run_aarch64.h"

#include <algorithm>

namespace prof {
namespace {

constexpr int kZero = 31;  // Where it does not stand for sp.
constexpr int kFirstPreserved = 19;
constexpr int64_t kWord = sizeof(uintptr_t);

// Which branches a run takes: none, but for those by which it leaves a loop.
class Route {
 public:
  uintptr_t AfterBranch(uintptr_t at, uintptr_t target) noexcept {
    // A branch that is met again is in a loop, and passing it did not lead out.
    if (const auto* const end = passed_.cbegin() + std::min(count_, passed_.size());
        std::find(passed_.cbegin(), end, at) != end) {
      if (target > at && patience_-- == 0) {
        patience_ = ++tries_ % 4;
        return target;
      }
    } else {
      passed_[count_++ % passed_.size()] = at;
    }
    return at + Instruction::kSize;
  }

 private:
  std::array<uintptr_t, 16> passed_{};
  size_t count_ = 0;
  int patience_ = 0;  // Varies, so that each way out gets its turn.
  int tries_ = 0;
};

}  // namespace

std::optional<Registers> DryRun::ToReturn(const Registers& registers,
                                          bool may_be_tail_call) noexcept {
  constexpr int kMostSteps = 4000;
  DryRun run(registers);
  Route route;
  uintptr_t at = registers.pc();
  for (int step = 0; step < kMostSteps; ++step) {
    const Instruction instruction = Instruction::At(at);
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
    run.Apply(instruction);
    at = instruction.IsDirectJump() ? instruction.TargetFrom(at)
         : instruction.IsBranch()   ? route.AfterBranch(at, instruction.TargetFrom(at))
                                    : at + Instruction::kSize;
  }
  return std::nullopt;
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
  if (instruction.ComputesSp()) return Put(rd, std::nullopt);
  if (rd == kZero) return;
  if (instruction.Is(0xaa0003e0, 0xffe0ffe0)) {  // mov of a register
    return Put(rd, instruction.rm() == kZero ? 0 : Plus(instruction.rm(), 0));
  }
  if (instruction.Is(0x52800000, 0x7f800000)) {  // movz
    return Put(rd, uintptr_t{instruction.Bits(5, 16)} << (16 * instruction.Bits(21, 2)));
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
    if (instruction.Is(0x0c800000, 0xbe800000)) Put(base, std::nullopt);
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

void DryRun::TransferWord(bool is_load, int number, Value address) noexcept {
  if (number == kZero) return;
  Stored* const end = stored_.data() + stored_count_;
  Stored* const known = std::find_if(stored_.data(), end,
                                     [&](const Stored& each) { return each.address == address; });
  if (is_load) {
    uintptr_t word = 0;
    if (known != end) return Put(number, known->value);
    return Put(number, address && SafeCopy(&word, *address, kWord) ? Value(word) : std::nullopt);
  }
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
