// Installs its own SIGSEGV and SIGTRAP handlers late, as runtimes do, and checks that it gets its
// own faults and no others. With "crash" it then faults with no handler. With "raw" it
// goes through syscall(). Usage: own_faults [crash|raw]
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/workloads/raw_signals.h"
#include "tests/workloads/workload.h"

static sigjmp_buf recovery;
static volatile sig_atomic_t faults, traps;
static int* volatile nowhere = (int*)16;

static void OnFault(int signo, siginfo_t* info, void* context) {
  (void)context;
  if (signo == SIGSEGV && info->si_addr == nowhere) faults++;
  siglongjmp(recovery, 1);
}

static void OnTrap(int signo) { traps += signo == SIGTRAP; }

static void Fault(void) {
  if (sigsetjmp(recovery, 1) == 0) *nowhere = 1;
}

int main(int argc, char** argv) {
  const char* manner = argc > 1 ? argv[1] : "";
  const struct sigaction action = {.sa_sigaction = OnFault, .sa_flags = SA_SIGINFO};
  struct sigaction before;
  if (Equal(manner, "raw")) {
    const struct KernelAction raw = KernelActionFor(OnFault);
    struct KernelAction raw_before;
    syscall(SYS_rt_sigaction, SIGSEGV, &raw, &raw_before, sizeof raw.mask);
    before.sa_sigaction = raw_before.handler;
  } else {
    sigaction(SIGSEGV, &action, &before);
  }
  const int saw_defaults = before.sa_handler == SIG_DFL && signal(SIGTRAP, OnTrap) == SIG_DFL;
  enum { kRounds = 100 };
  for (int round = 0; round < kRounds; round++) {
    BurnUntil(0.004 * round);
    Fault();
    __asm__ volatile("int3");
  }
  const int status =
      Report(saw_defaults && faults == kRounds && traps == kRounds,
             "faults=%d traps=%d cpu_ms=%.1f", faults, traps, ThreadCpuSeconds() * 1e3);
  fflush(stdout);
  if (Equal(manner, "crash") && signal(SIGSEGV, SIG_DFL) != SIG_ERR) *nowhere = 1;
  return status;
}
