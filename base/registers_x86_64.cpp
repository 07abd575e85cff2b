#include "base/registers.h"

namespace prof {

Registers Registers::FromContext(const ucontext_t& context) noexcept {
  static constexpr std::array<int, kCount> kSlots = {
      REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
      REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  Registers registers;
  for (int number = 0; number < kCount; ++number) {
    registers.Set(number, static_cast<uintptr_t>(context.uc_mcontext.gregs[kSlots[number]]));
  }
  registers.set_interrupted(true);
  return registers;
}

}  // namespace prof
