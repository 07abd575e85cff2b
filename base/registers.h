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
  // x86-64.
  static constexpr int kRbx = 3, kFp = 6, kSp = 7, kR12 = 12, kR13 = 13, kR14 = 14, kR15 = 15;
  static constexpr int kPc = 16;
  static constexpr int kResult = 0;  // Of a function or a system call.
  static constexpr int kCount = 17;

  // All registers of the interrupted code.
  static Registers FromContext(const ucontext_t& context) noexcept;

  // Those of the calling function, as far as its callees preserve them.
  [[gnu::always_inline]] static Registers Here() noexcept {
    Registers registers;
    prof_save_registers(registers.values_.data());
    for (const int number : {kRbx, kFp, kSp, kR12, kR13, kR14, kR15, kPc}) {
      registers.known_ |= 1U << number;
    }
    return registers;
  }

  bool Has(int number) const noexcept { return (known_ >> number & 1) != 0; }
  // 0 if the register is not known.
  uintptr_t Get(int number) const noexcept { return Has(number) ? values_[number] : 0; }
  void Set(int number, uintptr_t value) noexcept {
    values_[number] = value;
    known_ |= 1U << number;
  }
  // Forgets each register whose bit is clear in `mask`.
  void KeepOnly(uint32_t mask) noexcept { known_ &= mask; }

  uintptr_t pc() const noexcept { return Get(kPc); }
  uintptr_t sp() const noexcept { return Get(kSp); }
  uintptr_t fp() const noexcept { return Get(kFp); }

  // True if pc is the next instruction to run, false if it is a return address.
  bool interrupted() const noexcept { return interrupted_; }
  void set_interrupted(bool interrupted) noexcept { interrupted_ = interrupted; }

 private:
  std::array<uintptr_t, kCount> values_{};
  uint32_t known_ = 0;
  bool interrupted_ = false;
};

}  // namespace prof
