// Works, sets a seccomp filter that kills for what it has no use for, and works on.
// Usage: late_filter SECONDS_BEFORE SECONDS_AFTER bare|bare-all|no-threads|no-reboot|no-perf
// bare: allows only what the rest of this program needs; bare-all: the same for all threads.
// no-threads: kills for clone3, and then forks. no-reboot: kills for that call, in all threads.
// no-perf: the same for perf_event_open, and then starts a thread.
#include <poll.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/filters.h"
#include "tests/workloads/workload.h"

OWN_FRAME static void Before(void) { BurnUntil(ThreadCpuSeconds() + 0.15); }
OWN_FRAME static void After(void) { BurnUntil(ThreadCpuSeconds() + 0.15); }

static void* DoNothing(void* unused) { return unused; }

static bool Confine(const char* mode) {
  static const unsigned kBare[] = {SYS_clock_gettime, SYS_poll, SYS_write, SYS_exit_group};
  static const unsigned kClone3 = 435, kReboot = SYS_reboot;
  // As libseccomp probes.
  syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL);
  syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, NULL);
  if (Equal(mode, "no-reboot"))
    return SetFilter(&kReboot, 1, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, true);
  if (Equal(mode, "no-perf")) {
    static const unsigned kPerf = SYS_perf_event_open;
    pthread_t thread;
    return SetFilter(&kPerf, 1, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, true) &&
           pthread_create(&thread, NULL, DoNothing, NULL) == 0 && pthread_join(thread, NULL) == 0;
  }
  if (!Equal(mode, "no-threads"))
    return AllowOnly(kBare, sizeof kBare / sizeof *kBare, Equal(mode, "bare-all"));
  if (!FilterCall(kClone3, SECCOMP_RET_KILL_PROCESS)) return false;
  const pid_t child = fork();
  if (child == 0) _exit(0);
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

int main(int argc, char** argv) {
  static char buffer[BUFSIZ];
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  poll(NULL, 0, (int)(NumberArgument(argc, argv, 1) * 1e3));
  Before();
  const bool confined = Confine(Argument(argc, argv, 3));
  After();
  poll(NULL, 0, (int)(NumberArgument(argc, argv, 2) * 1e3));
  return Report(confined, "each_ms=150");
}
