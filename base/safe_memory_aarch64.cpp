#include "base/safe_memory.h"

// None of these touches the stack or the link register, so one exit serves a fault anywhere among
// them. They are hidden and called directly, so they need no landing pads.
asm(R"(
  .macro PROF_FUNCTION name
    .globl \name
    .hidden \name
    .type \name, %function
    \name:
  .endm
  .macro PROF_LOAD name, instruction, target
    PROF_FUNCTION \name
      \instruction \target, [x0]
      ret
    .size \name, . - \name
  .endm

  .pushsection .text.prof_safe_reads, "ax", %progbits
  .p2align 6
  .cfi_startproc
  PROF_LOAD prof_load64, ldr, x0
  PROF_LOAD prof_load32, ldr, w0
  PROF_LOAD prof_load16, ldrh, w0
  PROF_LOAD prof_load8, ldrb, w0
  PROF_FUNCTION prof_copy
  1:
    cmp x2, 16
    b.lo 2f
    ldp x3, x4, [x1], 16
    stp x3, x4, [x0], 16
    sub x2, x2, 16
    b 1b
  2:
    cbz x2, 3f
    ldrb w3, [x1], 1
    strb w3, [x0], 1
    sub x2, x2, 1
    b 2b
  3:
    mov w0, 1
    ret
  .size prof_copy, . - prof_copy
  PROF_FUNCTION prof_read_failed
    mov x0, 0
    ret
  .size prof_read_failed, . - prof_read_failed
  .cfi_endproc
  .popsection
)");

extern "C" void prof_read_failed();

namespace prof {

bool RecoverFromSafeRead(ucontext_t& context) noexcept {
  auto& pc = context.uc_mcontext.pc;
  const auto first = reinterpret_cast<uintptr_t>(&prof_load64);
  const auto failed = reinterpret_cast<uintptr_t>(&prof_read_failed);
  if (pc < first || pc >= failed) return false;
  pc = failed;
  return true;
}

}  // namespace prof
