// Known call chains with many shapes of frame. Each entry point ends up calling `callback`.

#include <stdlib.h>
#include <string.h>

#define JOIN(a, b) a##_##b
#define EXPAND_AND_JOIN(a, b) JOIN(a, b)
#define NAMED(name) EXPAND_AND_JOIN(PREFIX, name)
#define EXPORTED __attribute__((visibility("default"), noinline))
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

typedef void (*Callback)(void);

static volatile size_t size = 40;

// Realigning a frame of varying size makes GCC describe it with DWARF expressions.
static __attribute__((noinline)) void NAMED(realigned)(Callback callback) {
  _Alignas(128) char aligned[128];
  char varying[size];
  ESCAPE(aligned);
  ESCAPE(varying);
  callback();
}

// Found through rbp.
static __attribute__((noinline)) void NAMED(varying)(Callback callback) {
  char varying[size];
  memset(varying, 0, sizeof varying);
  ESCAPE(varying);
  NAMED(realigned)(callback);
}

// NOLINTNEXTLINE(misc-no-recursion)
EXPORTED void NAMED(recurse)(Callback callback, int depth) {
  if (depth > 1) {
    NAMED(recurse)(callback, depth - 1);
  } else {
    NAMED(varying)(callback);
  }
}

EXPORTED void chain(Callback callback, int depth) { NAMED(recurse)(callback, depth); }
EXPORTED void __chain_internal(Callback callback, int depth) __attribute__((alias("chain")));

// Assembly that lacks unwind rules, and a caller with marks in its callee-saved registers.
__asm__(
    ".macro function name\n"
    "  .globl \\name; .type \\name, @function; \\name:\n"
    ".endm\n"
    ".pushsection .text.assembly, \"ax\", @progbits\n"

    "function bare_small\n"
    "  sub $8, %rsp; call *%rdi; add $8, %rsp; ret\n"
    ".size bare_small, . - bare_small\n"

    // Its frame holds a decoy: the address after an unrelated call. It also reuses rbp.
    "function bare_large\n"
    "  lea .Ldecoy(%rip), %rax\n"
    "  push %rbp; xor %ebp, %ebp\n"
    "  .rept 4; push %rax; .endr\n"
    "  call *%rdi; add $32, %rsp; pop %rbp; ret\n"
    ".size bare_large, . - bare_large\n"

    "function marked\n"
    "  .cfi_startproc\n"
    "  push %rbp; .cfi_adjust_cfa_offset 8; .cfi_offset rbp, -16\n"
    "  push %r15; .cfi_adjust_cfa_offset 8; .cfi_offset r15, -24\n"
    "  push %rax; .cfi_adjust_cfa_offset 8\n"
    "  mov $0x1111, %ebp; mov $0x2222, %r15d\n"
    "  call chain@PLT\n"
    ".Ldecoy:\n"
    "  pop %rax; .cfi_adjust_cfa_offset -8\n"
    "  pop %r15; .cfi_adjust_cfa_offset -8\n"
    "  pop %rbp; .cfi_adjust_cfa_offset -8\n"
    "  ret\n"
    "  .cfi_endproc\n"
    ".size marked, . - marked\n"
    ".globl marked_end; marked_end: int3\n"

    // As in OpenSSL: the frame is kept in a scratch register across a call to a private helper.
    "function through_rax\n"
    "  .cfi_startproc\n"
    "  mov %rsp, %rax; .cfi_def_cfa_register rax\n"
    "  and $-128, %rsp; call 1f; mov %rax, %rsp; ret\n"
    "  .cfi_endproc\n"
    "1:\n"
    "  .cfi_startproc\n"
    "  nop; ret\n"
    "  .cfi_endproc\n"
    ".size through_rax, . - through_rax\n"
    ".popsection\n");

void bare_small(Callback callback);
void bare_large(Callback callback);

EXPORTED void call_bare(Callback callback, int large) {
  if (large) {
    bare_large(callback);
  } else {
    bare_small(callback);
  }
}
