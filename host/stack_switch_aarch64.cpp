// prof_call_on_stack(argument, function, top), for side_stack.cpp.

asm(R"(
  .pushsection .text.prof_call_on_stack, "ax", %progbits
  .p2align 2
  .globl prof_call_on_stack
  .hidden prof_call_on_stack
  .type prof_call_on_stack, %function
prof_call_on_stack:
  .cfi_startproc
  stp x29, x30, [sp, -16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x29, sp
  .cfi_def_cfa_register x29
  mov sp, x2
  blr x1
  mov sp, x29
  .cfi_def_cfa_register sp
  ldp x29, x30, [sp], 16
  .cfi_restore x29
  .cfi_restore x30
  .cfi_def_cfa_offset 0
  ret
  .cfi_endproc
  .size prof_call_on_stack, . - prof_call_on_stack
  .popsection
)");
