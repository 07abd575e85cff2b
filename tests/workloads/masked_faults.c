// Takes and handles faults with every other signal blocked, as a runtime may inside a handler of
// its own. Each fault must be reported at the instruction that caused it.
#include <signal.h>
#include <ucontext.h>

#include "tests/workloads/workload.h"

// Faults at its first instruction if `address` is bad.
int Load(const int* address);
__asm__(".text; Load: movl (%rdi), %eax; ret");

static const int kReadable = 1;
static volatile sig_atomic_t misplaced;

static void OnFault(int signo, siginfo_t* info, void* context) {
  (void)signo;
  (void)info;
  greg_t* const registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  if (registers[REG_RIP] == (greg_t)Load) {
    registers[REG_RDI] = (greg_t)&kReadable;
  } else {
    misplaced++;
  }
}

int main(void) {
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = OnFault, .sa_flags = SA_SIGINFO}, NULL);
  sigset_t others;
  sigfillset(&others);
  sigdelset(&others, SIGSEGV);
  enum { kRounds = 50 };
  int loads = 0;
  for (int round = 0; round < kRounds; round++) {
    BurnUntil(0.2 + 0.006 * round);
    sigprocmask(SIG_BLOCK, &others, NULL);
    BurnUntil(ThreadCpuSeconds() + 0.003);
    loads += Load(NULL);
    sigprocmask(SIG_UNBLOCK, &others, NULL);
  }
  return Report(loads == kRounds && misplaced == 0, "misplaced=%d cpu_ms=%.1f", misplaced,
                ThreadCpuSeconds() * 1e3);
}
