// prof_call_on_stack(argument, function, top), for side_stack.cpp.

asm(R"(
  .pushsection .text.prof_call_on_stack, "ax", @progbits
  .globl prof_call_on_stack
  .hidden prof_call_on_stack
  .type prof_call_on_stack, @function
prof_call_on_stack:
  .cfi_startproc
  pushq %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  movq %rsp, %rbp
  .cfi_def_cfa_register %rbp
  movq %rdx, %rsp
  call *%rsi
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .size prof_call_on_stack, . - prof_call_on_stack
  .popsection
)");
