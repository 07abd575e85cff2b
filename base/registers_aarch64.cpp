#include "base/registers.h"

namespace prof {

Registers Registers::FromContext(const ucontext_t& context) noexcept {
  Registers registers;
  for (int number = 0; number <= kLink; ++number) {
    registers.Set(number, context.uc_mcontext.regs[number]);
  }
  registers.Set(kSp, context.uc_mcontext.sp);
  registers.Set(kPc, context.uc_mcontext.pc);
  registers.set_interrupted(true);
  return registers;
}

asm(R"(
  .pushsection .text.prof_save_registers, "ax", %progbits
  .p2align 2
  .globl prof_save_registers
  .hidden prof_save_registers
  .type prof_save_registers, %function
  prof_save_registers:
  .cfi_startproc
    stp x19, x20, [x0, 19*8]
    stp x21, x22, [x0, 21*8]
    stp x23, x24, [x0, 23*8]
    stp x25, x26, [x0, 25*8]
    stp x27, x28, [x0, 27*8]
    str x29, [x0, 29*8]
    mov x1, sp
    stp x1, x30, [x0, 31*8]
    ret
  .cfi_endproc
  .size prof_save_registers, . - prof_save_registers
  .popsection
)");

}  // namespace prof
