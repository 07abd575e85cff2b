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

asm(R"(
  .pushsection .text.prof_save_registers, "ax", @progbits
  .globl prof_save_registers
  .hidden prof_save_registers
  .type prof_save_registers, @function
  prof_save_registers:
  .cfi_startproc
    movq %rbx, 3*8(%rdi)
    movq %rbp, 6*8(%rdi)
    leaq 8(%rsp), %rax
    movq %rax, 7*8(%rdi)
    movq %r12, 12*8(%rdi)
    movq %r13, 13*8(%rdi)
    movq %r14, 14*8(%rdi)
    movq %r15, 15*8(%rdi)
    movq (%rsp), %rax
    movq %rax, 16*8(%rdi)
    ret
  .cfi_endproc
  .size prof_save_registers, . - prof_save_registers
  .popsection
)");

}  // namespace prof
