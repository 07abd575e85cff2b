#include "binary/machine_code.h"

#include <sys/auxv.h>
#include <sys/syscall.h>

#include <cstddef>
#include <cstring>
#include <string_view>

#include "base/safe_memory.h"

namespace prof {
namespace {

constexpr int kRax = 0;
constexpr uintptr_t kWord = sizeof(uintptr_t);
constexpr uintptr_t kMaxFrameSize = 1 << 20;

// The target of the direct call before `address`.
std::optional<uintptr_t> DirectCallBefore(uintptr_t address) noexcept {
  if (SafeLoad<uint8_t>(address - 5) != 0xe8) return std::nullopt;
  return address + SafeLoad<int32_t>(address - 4);
}

// Such a call is 0xff, a ModRM byte with 2 in its middle field, and what that byte asks for.
bool FollowsIndirectCall(uintptr_t address) noexcept {
  std::array<uint8_t, 8> bytes{};  // One to spare, for a SIB byte that is not there.
  if (!SafeCopy(bytes.data(), address - 7, 7)) return false;
  for (size_t size = 2; size <= 7; ++size) {
    const uint8_t* call = &bytes[7 - size];
    if (call[0] != 0xff || (call[1] >> 3 & 7) != 2) continue;
    const int mode = call[1] >> 6;
    const bool has_sib = mode != 3 && (call[1] & 7) == 4;
    const int base = (has_sib ? call[2] : call[1]) & 7;
    const size_t displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    if (size == 2 + (has_sib ? 1 : 0) + displacement) return true;
  }
  return false;
}

// Whether the call before `address` is known to lead into `code`.
bool CallLeadsInto(AddressRange code, uintptr_t address,
                   absl::FunctionRef<bool(uintptr_t)> is_code) noexcept {
  const auto is_inside = [&](std::optional<uintptr_t> to) { return to && code.Contains(*to); };
  return is_inside(DirectCallBefore(address)) || is_inside(CallTargetBefore(address, is_code));
}

// The caller's frame pointer is either still in its register or among the words below `slot`.
// Nothing unless exactly one of those values points at a frame further up the stack.
std::optional<uintptr_t> FindCallerFp(const Registers& registers, uintptr_t slot,
                                      absl::FunctionRef<bool(uintptr_t)> is_code) noexcept {
  std::optional<uintptr_t> found;
  for (uintptr_t at = registers.sp(); at <= slot; at += kWord) {
    const uintptr_t fp = at < slot ? SafeLoad(at) : registers.fp();
    if (fp == found || fp % (2 * kWord) != 0 || fp - slot >= kMaxFrameSize) continue;
    const uintptr_t return_address = SafeLoad(fp + kWord);
    if (!is_code(return_address) || !FollowsCall(return_address)) continue;
    if (found) return std::nullopt;
    found = fp;
  }
  return found;
}

// Returns through the address in `slot`, knowing only the registers in `kept` to be unchanged.
void ReturnThrough(uintptr_t slot, uint32_t kept, Registers& registers) noexcept {
  registers.KeepOnly(kept);
  registers.Set(Registers::kPc, SafeLoad(slot));
  registers.Set(Registers::kSp, slot + kWord);
  registers.set_interrupted(false);
}

}  // namespace

bool FollowsCall(uintptr_t address) noexcept {
  return DirectCallBefore(address) || FollowsIndirectCall(address);
}

std::optional<uintptr_t> CallTargetBefore(uintptr_t address,
                                          absl::FunctionRef<bool(uintptr_t)> is_code) noexcept {
  constexpr uint16_t kCallThroughGot = 0x15ff;
  if (const std::optional<uintptr_t> target = DirectCallBefore(address)) {
    if (!is_code(*target)) return std::nullopt;
    const std::optional<uintptr_t> slot = PltSlot(*target, *target);
    return slot ? SafeLoad(*slot) : *target;
  }
  if (SafeLoad<uint16_t>(address - 6) != kCallThroughGot) return std::nullopt;
  return SafeLoad(address + SafeLoad<int32_t>(address - 4));
}

std::optional<uintptr_t> PltSlot(uintptr_t code, uintptr_t address) noexcept {
  constexpr uint32_t kEndbr64 = 0xfa1e0ff3;
  constexpr uint8_t kBndPrefix = 0xf2;
  constexpr uint16_t kJumpThroughGot = 0x25ff;
  size_t at = SafeLoad<uint32_t>(code) == kEndbr64 ? 4 : 0;
  if (SafeLoad<uint8_t>(code + at) == kBndPrefix) ++at;
  if (SafeLoad<uint16_t>(code + at) != kJumpThroughGot) return std::nullopt;
  return address + at + 6 + SafeLoad<int32_t>(code + at + 2);
}

const char* CloneCallBefore(uintptr_t pc) noexcept {
  constexpr size_t kReach = 32;
  constexpr uint8_t kMoveToEax = 0xb8;
  constexpr size_t kMoveSize = 5;
  // Up to and including a syscall instruction at pc itself.
  std::array<uint8_t, kMoveSize + kReach + 2> bytes;
  if (!SafeCopy(bytes.data(), pc + 2 - bytes.size(), bytes.size())) return nullptr;
  for (size_t at = 0; at <= kReach; ++at) {
    if (bytes[at] != kMoveToEax || memcmp(&bytes[at + kMoveSize], "\x0f\x05", 2) != 0) continue;
    constexpr uint32_t kClone3 = 435;  // Older headers lack SYS_clone3.
    uint32_t number;
    memcpy(&number, &bytes[at + 1], sizeof number);
    if (number == SYS_clone) return "clone";
    if (number == kClone3) return "clone3";
  }
  // musl's sets the number first: xor %eax, %eax; mov $56, %al. It ends 57 bytes later.
  std::array<char, 57> musl;
  const bool is_read = SafeCopy(musl.data(), pc + 1 - musl.size(), musl.size());
  const std::string_view code(musl.data(), is_read ? musl.size() : 0);
  return code.find("\x31\xc0\xb0\x38") != code.npos ? "clone" : nullptr;
}

bool IsNewThread(const Registers& registers) noexcept {
  // Only the new thread makes calls here, and only it gets 0 from the system call.
  return !registers.interrupted() || (registers.Has(kRax) && registers.Get(kRax) == 0);
}

bool StepOutOfHandler(Registers& registers) noexcept {
  constexpr char kSigreturn[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05";  // mov $15, %rax; syscall
  std::array<char, sizeof kSigreturn - 1> code;
  ucontext_t context;
  if (!SafeCopy(code.data(), registers.pc(), code.size()) ||
      memcmp(code.data(), kSigreturn, code.size()) != 0 ||
      !SafeCopy(&context, registers.sp(), offsetof(ucontext_t, uc_sigmask))) {
    return false;
  }
  registers = Registers::FromContext(context);
  return true;
}

bool StepByFramePointer(Registers& registers) noexcept {
  const uintptr_t fp = registers.fp();
  if (fp % kWord != 0 || fp - registers.sp() >= kMaxFrameSize) return false;
  if (SafeLoad(fp + kWord) == 0) return false;
  ReturnThrough(fp + kWord, 0, registers);
  registers.Set(Registers::kFp, SafeLoad(fp));
  return true;
}

// Old return addresses litter a stack, so the further up one is, the more evidence it needs.
bool StepByGuess(AddressRange uncovered, Registers& registers,
                 absl::FunctionRef<bool(uintptr_t)> is_code) noexcept {
  constexpr uintptr_t kReach = 64 * kWord;
  const uintptr_t sp = registers.sp();
  const uintptr_t framed_slot = registers.fp() + kWord;
  // sp is a multiple of 16 at a call, which fixes where a return address can be.
  const uintptr_t first_slot = sp | kWord;

  // On musl, that call has led through a pointer to code without rules.
  const auto follows_first_call = [](uintptr_t address) {
    constexpr uintptr_t kEntrySize = 48;
    return address - getauxval(AT_ENTRY) < kEntrySize || CloneCallBefore(address - 1) != nullptr;
  };

  bool has_passed_a_call = false;
  for (uintptr_t slot = first_slot; slot - sp < kReach && slot != framed_slot; slot += 2 * kWord) {
    const uintptr_t address = SafeLoad(slot);
    if (!is_code(address)) continue;
    const bool follows_call = FollowsCall(address);
    const bool believable = CallLeadsInto(uncovered, address, is_code) ||
                            (slot == sp && follows_call) ||
                            (slot == first_slot && FollowsIndirectCall(address)) ||
                            (follows_call && !has_passed_a_call && follows_first_call(address));
    has_passed_a_call |= follows_call;
    if (!believable) continue;
    // A function that has pushed nothing has changed no callee-saved register.
    const std::optional<uintptr_t> fp =
        slot == sp ? std::nullopt : FindCallerFp(registers, slot, is_code);
    ReturnThrough(slot, slot == sp ? kCalleeSavedMask : 0, registers);
    if (fp) registers.Set(Registers::kFp, *fp);
    return true;
  }

  Registers caller = registers;
  if (!StepByFramePointer(caller) || !FollowsCall(caller.pc())) return false;
  registers = caller;
  return true;
}

}  // namespace prof
