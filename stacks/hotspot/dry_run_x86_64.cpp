#include "stacks/hotspot/dry_run_x86_64.h"

#include <cstring>

#include "base/safe_memory.h"

namespace prof {
namespace {

constexpr uintptr_t kSlot = 8;
constexpr int kTwoByte = Instruction::kTwoByte;

// By encoding.
constexpr std::array kDwarfNumbers = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
constexpr std::array kCallerSaved = {0, 1, 2, 6, 7, 8, 9, 10, 11};

Instruction InstructionAt(uintptr_t pc) noexcept {
  const std::array<uint64_t, 2> words = {SafeLoad<uint64_t>(pc), SafeLoad<uint64_t>(pc + 8)};
  InstructionBytes bytes{};
  std::memcpy(bytes.data(), words.data(), sizeof words);
  return DecodeInstruction(bytes);
}

bool Between(int opcode, int first, int last) noexcept { return opcode >= first && opcode <= last; }

}  // namespace

DryRun::DryRun(const Registers& registers, AddressRange code, AddressRange stack) noexcept
    : code_(code), stack_(stack), pc_(registers.pc()) {
  for (size_t i = 0; i < values_.size(); ++i) values_[i] = registers.Get(kDwarfNumbers[i]);
}

DryRun::Step DryRun::Next() noexcept {
  if (lost_ || !code_.Contains(pc_)) return Step::kLost;
  const Instruction instruction = InstructionAt(pc_);
  if (instruction.length == 0) return Step::kLost;
  pc_ += instruction.length;

  const int opcode = instruction.opcode;
  if (Between(opcode, 0x70, 0x7f) || Between(opcode, kTwoByte + 0x80, kTwoByte + 0x8f)) {
    return Branch(instruction);
  }
  if (opcode == 0xe9 || opcode == 0xeb) return Jump(pc_ + instruction.immediate);
  if (opcode == 0xc3) return Step::kReturn;
  if (opcode == 0xe8 || (opcode == 0xff && (instruction.reg & 7) == 2)) return Call();
  if (opcode == 0xff && (instruction.reg & 7) == 4) {
    jump_target_ = Operand(instruction);
    return Step::kIndirectJump;
  }
  // INT3, HLT, UD2, and a RET that also pops arguments.
  if (opcode == 0xcc || opcode == 0xf4 || opcode == kTwoByte + 0x0b || opcode == 0xc2) {
    return Step::kLost;
  }
  Execute(instruction);
  return Step::kPlain;
}

// Goes the other way on each visit, which gets out of loops.
DryRun::Step DryRun::Branch(const Instruction& instruction) noexcept {
  auto take = take_branch_[BranchIndex(pc_)];
  const bool taken = take;
  take.flip();
  if (!taken) last_branch_passed_ = pc_;
  return taken ? Jump(pc_ + instruction.immediate) : Step::kPlain;
}

DryRun::Step DryRun::Jump(uintptr_t target) noexcept {
  pc_ = target;
  return code_.Contains(target) ? Step::kPlain : Step::kJumpOut;
}

DryRun::Step DryRun::Call() noexcept {
  for (const int number : kCallerSaved) values_[number] = 0;
  return Step::kCall;
}

// Knows the instructions that move stack addresses and return addresses about.
void DryRun::Execute(const Instruction& instruction) noexcept {
  const int opcode = instruction.opcode;
  const auto if_wide = [&](uintptr_t value) { return instruction.wide ? value : 0; };
  if (Between(opcode, 0x50, 0x57)) {
    Push(values_[instruction.base]);
  } else if (Between(opcode, 0x58, 0x5f)) {
    values_[instruction.base] = Pop();
    if (instruction.base == kRdx) popped_rdx_ = values_[kRdx];
  } else if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c) {  // PUSH immediate, PUSHF
    Push(0);
  } else if (opcode == 0xff && (instruction.reg & 7) == 6) {
    Push(Operand(instruction));
  } else if (opcode == 0x9d || opcode == 0x8f) {  // POPF, POP to memory
    Pop();
  } else if (opcode == 0xc9) {  // LEAVE
    values_[kRsp] = fp();
    values_[kRbp] = Pop();
  } else if (opcode == 0x8b) {  // MOV to a register
    values_[instruction.reg] = if_wide(Operand(instruction));
  } else if (opcode == 0x89 && instruction.direct) {
    values_[instruction.base] = if_wide(values_[instruction.reg]);
  } else if (opcode == 0x89) {
    Store(AddressOf(instruction), if_wide(values_[instruction.reg]));
  } else if (opcode == 0x8d) {  // LEA
    values_[instruction.reg] = if_wide(AddressOf(instruction));
  } else {
    Calculate(instruction);
  }
}

// Follows arithmetic with constants, and forgets the results of other common instructions.
void DryRun::Calculate(const Instruction& instruction) noexcept {
  constexpr int kAdd = 0, kAnd = 4, kSubtract = 5, kCompare = 7;
  const int opcode = instruction.opcode;
  if ((opcode == 0x81 || opcode == 0x83) && instruction.direct) {
    const int operation = instruction.reg & 7;
    if (operation == kCompare) return;
    uintptr_t& value = values_[instruction.base];
    const bool known = instruction.wide && value != 0;
    if (known && operation == kAdd) {
      value += instruction.immediate;
    } else if (known && operation == kSubtract) {
      value -= instruction.immediate;
    } else if (known && operation == kAnd) {
      value &= instruction.immediate;
    } else {
      value = 0;
    }
    return;
  }
  const bool arithmetic = opcode < 0x38;  // ADD to XOR; CMP comes next.
  if ((arithmetic && (opcode & 7) == 3) || opcode == 0x63 ||
      Between(opcode, kTwoByte + 0x40, kTwoByte + 0x4f) ||  // CMOV
      (opcode & ~9) == kTwoByte + 0xb6) {                   // MOVZX, MOVSX
    values_[instruction.reg] = 0;
  } else if (Between(opcode, 0xb8, 0xbf) ||
             (instruction.direct && ((arithmetic && (opcode & 7) == 1) || opcode == 0xc7))) {
    values_[instruction.base] = 0;
  }
}

uintptr_t DryRun::AddressOf(const Instruction& instruction) const noexcept {
  if (instruction.base == Instruction::kNoRegister || values_[instruction.base] == 0) return 0;
  return values_[instruction.base] + instruction.displacement;
}

uintptr_t DryRun::Operand(const Instruction& instruction) const noexcept {
  return instruction.direct ? values_[instruction.base] : Load(AddressOf(instruction));
}

uintptr_t DryRun::Load(uintptr_t address) const noexcept {
  if (!stack_.Contains(address)) return 0;
  for (size_t i = 0; i < write_count_; ++i) {
    if (writes_[i].address == address) return writes_[i].value;
  }
  return SafeLoad(address);
}

void DryRun::Store(uintptr_t address, uintptr_t value) noexcept {
  if (!stack_.Contains(address)) return;
  size_t i = 0;
  while (i < write_count_ && writes_[i].address != address) ++i;
  if (i == writes_.size()) {
    lost_ = true;
    return;
  }
  writes_[i] = {address, value};
  if (i == write_count_) ++write_count_;
}

void DryRun::Push(uintptr_t value) noexcept {
  if (sp() == 0) return;
  values_[kRsp] -= kSlot;
  Store(sp(), value);
}

uintptr_t DryRun::Pop() noexcept {
  if (sp() == 0) return 0;
  values_[kRsp] += kSlot;
  return Load(sp() - kSlot);
}

Registers DryRun::Caller(uintptr_t pc, uintptr_t sp) const noexcept {
  Registers caller;
  for (const int number : {3, kRbp, 12, 13, 14, 15}) {
    caller.Set(kDwarfNumbers[number], values_[number]);
  }
  caller.Set(Registers::kPc, pc);
  caller.Set(Registers::kSp, sp);
  return caller;
}

}  // namespace prof
