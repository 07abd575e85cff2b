// Calls functions that begin in each of the ways that a watch must cope with, and checks their
// results. Each gives 42 for the arguments 40, 0 and 2.0. Usage:
//   prologues count N      calls them all N times, each time followed by an allocation and Done
//   prologues storm        prints "ready", and calls them in forked children and on threads that
//                          block all signals, until its input ends; then its code must be as it was
//   prologues forbid CMD   runs a command that may not execute what it has written
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#ifdef __x86_64__
#define BEGIN(name) ".p2align 4; .globl " #name "; .type " #name ", @function; " #name ":"
#define END(name) "; .size " #name ", . - " #name ";"
#define FUNCTION(name, code) BEGIN(name) code END(name)
// clang-format off
__asm__(".pushsection .rodata; two: .quad 2; .popsection; .pushsection .text; first_byte:"
  FUNCTION(Relative, "endbr64; mov two(%rip), %rax; add %rdi, %rax; ret")
  FUNCTION(Calls, "push %rbx; call Relative; pop %rbx; ret")
  FUNCTION(Jumps, "{disp32} jmp Relative")
  FUNCTION(Branches, "test %rsi, %rsi; {disp32} jz Relative; ud2")
  FUNCTION(FallsThrough, "test %rsi, %rsi; {disp32} jnz 1f; jmp Relative; 1: ud2")
  FUNCTION(KeepsState, "mov %rdi, -8(%rsp); mov %rdi, %r11; stc; mov $0, %eax; adc -8(%rsp), %rax;"
                       "cvttsd2si %xmm0, %rdx; add %rdx, %rax; sub %r11, %rax; add $39, %rax; ret")
  FUNCTION(Returns, "lea 2(%rdi), %rax; ret")
  FUNCTION(Short, "push %rbx; mov %rdi, %rbx; mov %rbx, %rax; test %rsi, %rsi; jnz 1f;"
                  "add $2, %rax; 1: pop %rbx; ret")
  FUNCTION(Cramped, "syscall; ret")
  ".p2align 4; last_byte: .popsection");
// clang-format on
typedef long Function(long, long, double);
Function Relative, Calls, Jumps, Branches, FallsThrough, KeepsState, Returns, Short;
extern const char first_byte[], last_byte[];

static bool CallAll(void) {
  Function* const all[] = {Relative,     Calls,      Jumps,   Branches,
                           FallsThrough, KeepsState, Returns, Short};
  bool good = true;
  for (size_t i = 0; i < sizeof all / sizeof *all; i++) good &= all[i](40, 0, 2.0) == 42;
  return good;
}
#else
static const char first_byte[1], *const last_byte = first_byte;
static bool CallAll(void) { return true; }
#endif

static atomic_bool is_good = true, is_over;
static volatile long done;
static void* volatile block;

OWN_FRAME static void Done(void) { done++; }
OWN_FRAME static void Inside(void) { free(block = malloc(100)); }
OWN_FRAME static void Outside(void) { free(block = malloc(100)); }

static void* Storm(void* forks) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  while (!is_over) {
    for (int i = 0; i < 1000; i++, Done()) {
      if (!CallAll()) is_good = false;
    }
    if (forks == NULL) continue;
    const pid_t child = fork();
    if (child == 0) _exit(CallAll() ? 0 : 1);
    int status = 1;
    if (waitpid(child, &status, 0) != child || status != 0) is_good = false;
  }
  return NULL;
}

int main(int argc, char** argv) {
  if (Equal(Argument(argc, argv, 1), "forbid")) {
    enum { kSetMdwe = 65, kRefuseExecGain = 1 };
    if (prctl(kSetMdwe, kRefuseExecGain, 0, 0, 0) == 0) execvp(Argument(argc, argv, 2), argv + 2);
    return 126;
  }
  if (Equal(argv[1], "count")) {
    for (long left = (long)NumberArgument(argc, argv, 2); left > 0; left--) {
      if (!CallAll()) is_good = false;
      Inside();
      Done();
      Outside();
    }
    return Report(is_good, "done=%ld", done);
  }
  static char before[1024];
  memcpy(before, first_byte, last_byte - first_byte);
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, Storm, i == 0 ? NULL : before);
  puts("ready");
  fflush(stdout);
  while (getchar() != EOF) continue;
  is_over = true;
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  return Report(is_good && memcmp(before, first_byte, last_byte - first_byte) == 0, "done=%ld",
                done);
}
