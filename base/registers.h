// The registers of one stack frame, numbered as in DWARF. A stack walk turns a callee's registers
// into its caller's, and so knows only some of them. Context: safe in a signal handler.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstdint>

extern "C" void prof_save_registers(uintptr_t* by_dwarf_number) noexcept;

namespace prof {

class Registers {
 public:
#ifdef __x86_64__
  using Mask = uint32_t;
  static constexpr int kRbx = 3, kFp = 6, kSp = 7, kR12 = 12, kR13 = 13, kR14 = 14, kR15 = 15;
  static constexpr int kPc = 16;
  static constexpr int kLink = kPc;  // There is none: a call pushes its return address.
  static constexpr std::array<uint8_t, 6> kCalleeSaved = {kRbx, kFp, kR12, kR13, kR14, kR15};
#else
  using Mask = uint64_t;
  static constexpr int kFp = 29, kSp = 31, kPc = 32;
  static constexpr int kLink = 30;  // Known only in a frame that was interrupted.
  // A cached rule has room for eight. These are the ones in which HotSpot keeps its state.
  static constexpr std::array<uint8_t, 8> kCalleeSaved = {kFp, 19, 20, 21, 22, 24, 26, 28};
#endif
  static constexpr bool kHasLink = kLink != kPc;
  static constexpr int kResult = 0;  // Of a function or a system call.
  static constexpr int kCount = kPc + 1;

  static constexpr Mask Bit(int number) noexcept { return Mask{1} << number; }
  static constexpr Mask CalleeSavedMask() noexcept {
    Mask mask = 0;
    for (const uint8_t number : kCalleeSaved) mask |= Bit(number);
    return mask;
  }

  // All registers of the interrupted code.
  static Registers FromContext(const ucontext_t& context) noexcept;

  // Those of the calling function, as far as its callees preserve them.
  [[gnu::always_inline]] static Registers Here() noexcept {
    Registers registers;
    prof_save_registers(registers.values_.data());
    constexpr Mask kSaved = CalleeSavedMask() | Bit(kSp) | Bit(kPc);
    registers.known_ = kSaved;
    return registers;
  }

  bool Has(int number) const noexcept { return (known_ >> number & 1) != 0; }
  // 0 if the register is not known.
  uintptr_t Get(int number) const noexcept { return Has(number) ? values_[number] : 0; }
  void Set(int number, uintptr_t value) noexcept {
    values_[number] = value;
    known_ |= Bit(number);
  }
  void Forget(int number) noexcept { known_ &= ~Bit(number); }
  // Forgets each register whose bit is clear in `mask`.
  void KeepOnly(Mask mask) noexcept { known_ &= mask; }

  uintptr_t pc() const noexcept { return Get(kPc); }
  uintptr_t sp() const noexcept { return Get(kSp); }
  uintptr_t fp() const noexcept { return Get(kFp); }

  // True if pc is the next instruction to run, false if it is a return address.
  bool interrupted() const noexcept { return interrupted_; }
  void set_interrupted(bool interrupted) noexcept { interrupted_ = interrupted; }

 private:
  std::array<uintptr_t, kCount> values_{};
  Mask known_ = 0;
  bool interrupted_ = false;
};

// A saved return address without the signature that Arm's pointer authentication adds to it.
inline uintptr_t PlainAddress(uintptr_t return_address) noexcept {
#ifdef __aarch64__
  register uintptr_t link asm("x30") = return_address;
  asm("hint 7" : "+r"(link));  // xpaclri, which older processors ignore.
  return link;
#else
  return return_address;
#endif
}

}  // namespace prof
