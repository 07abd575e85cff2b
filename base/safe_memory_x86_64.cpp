#include "base/safe_memory.h"

// None of these touches the stack, so one exit serves a fault anywhere among them.
asm(R"(
  .macro PROF_FUNCTION name
    .globl \name
    .hidden \name
    .type \name, @function
    \name:
  .endm
  .macro PROF_LOAD name, instruction, target
    PROF_FUNCTION \name
      \instruction (%rdi), \target
      ret
    .size \name, . - \name
  .endm

  .pushsection .text.prof_safe_reads, "ax", @progbits
  .p2align 6
  .cfi_startproc
  PROF_LOAD prof_load64, movq, %rax
  PROF_LOAD prof_load32, movl, %eax
  PROF_LOAD prof_load16, movzwl, %eax
  PROF_LOAD prof_load8, movzbl, %eax
  PROF_FUNCTION prof_copy
    movq %rdx, %rcx
    rep movsb
    movl $1, %eax
    ret
  .size prof_copy, . - prof_copy
  PROF_FUNCTION prof_read_failed
    xorl %eax, %eax
    ret
  .size prof_read_failed, . - prof_read_failed
  .cfi_endproc
  .popsection
)");

extern "C" void prof_read_failed();

namespace prof {

bool RecoverFromSafeRead(ucontext_t& context) noexcept {
  greg_t& pc = context.uc_mcontext.gregs[REG_RIP];
  const auto first = reinterpret_cast<greg_t>(&prof_load64);
  const auto failed = reinterpret_cast<greg_t>(&prof_read_failed);
  if (pc < first || pc >= failed) return false;
  pc = failed;
  return true;
}

}  // namespace prof
