// Hosts whose habits meet a sampling signal badly. Usage: signal_habits HABIT
// exec: blocks every signal, works, and execs a program that unblocks them.
// altstack: has the smallest alternate signal stack that the kernel takes.
// cancel: cancels threads that are busy in a cancellable call, under a deep stack.
// masked: runs short threads that inherit a full signal mask.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

static void MaskAll(int how) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(how, &all, NULL);
}

OWN_FRAME static long ReadForEver(int fd, int depth) {
  static char buffer[1 << 16];
  if (depth > 0) return ReadForEver(fd, depth - 1) + 1;
  while (read(fd, buffer, sizeof buffer) > 0) continue;
  return 0;
}

static void* Reader(void* fd) {
  ReadForEver(*(int*)fd, 1800);
  return NULL;
}

static void CancelReaders(void) {
  int fd = open("/dev/zero", O_RDONLY);
  for (int round = 0; round < 300; round++) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, Reader, &fd) != 0) abort();
    BurnUntil(ThreadCpuSeconds() + 0.004 + round % 10 * 0.0001);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
  }
}

static void* ShortTask(void* unused) {
  BurnUntil(0.01);
  return unused;
}

int main(int argc, char** argv) {
  const char* habit = Argument(argc, argv, 1);
  if (Equal(habit, "exec")) {
    BurnUntil(0.3);
    MaskAll(SIG_BLOCK);
    BurnUntil(0.35);
    unsetenv("LD_PRELOAD");
    execl(argv[0], argv[0], "unblock", (char*)NULL);
    return Report(false, "exec failed");
  }
  if (Equal(habit, "unblock")) MaskAll(SIG_UNBLOCK);
  if (Equal(habit, "cancel")) CancelReaders();
  if (Equal(habit, "altstack")) {
    static char stack[2048];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    BurnUntil(0.3);
  }
  if (Equal(habit, "masked")) {
    MaskAll(SIG_BLOCK);
    for (int i = 0; i < 50; i++) {
      pthread_t thread;
      if (pthread_create(&thread, NULL, ShortTask, NULL) != 0) abort();
      pthread_join(thread, NULL);
    }
  }
  return Report(true, "cpu_ms=%.1f", Seconds(CLOCK_PROCESS_CPUTIME_ID) * 1e3);
}
