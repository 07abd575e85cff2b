// For workloads that set signals' actions without libc's help. Safe in a signal handler.
#pragma once

#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>

struct KernelAction {
  void (*handler)(int, siginfo_t*, void*);
  uint64_t flags;
  void (*restorer)(void);
  uint64_t mask;
};

__attribute__((naked, unused)) static void ReturnFromHandler(void) {
  __asm__("movl $15, %eax; syscall");  // rt_sigreturn
}

static inline struct KernelAction KernelActionFor(void (*handler)(int, siginfo_t*, void*)) {
  const uint64_t has_restorer = 0x04000000;
  return (struct KernelAction){handler, SA_SIGINFO | has_restorer, ReturnFromHandler, 0};
}

// With the instruction itself, which no hook can see.
static inline void SetActionUnseen(int signo, const struct KernelAction* action) {
  long result = SYS_rt_sigaction;
  register long size __asm__("r10") = sizeof action->mask;
  __asm__ volatile("syscall"
                   : "+a"(result)
                   : "D"((long)signo), "S"(action), "d"(0L), "r"(size)
                   : "rcx", "r11", "memory");
}
