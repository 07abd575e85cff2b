// A parent and the children that it forks. Each burns CPU under its own name and lives for 1.3 s.
// Usage: family workers|nobody|filtered
// workers: one child leaves by exit and one by _exit. nobody: both first give up root.
// filtered: both first set a seccomp filter that kills for returning from a signal handler.
#include <grp.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/filters.h"
#include "tests/workloads/workload.h"

static const double kBurnSeconds = 0.15;
static const uid_t kNobody = 65534;

OWN_FRAME static void ParentWork(void) { BurnUntil(ThreadCpuSeconds() + kBurnSeconds); }
OWN_FRAME static void ChildWork(void) { BurnUntil(ThreadCpuSeconds() + kBurnSeconds); }
// False if a signal cut it short.
OWN_FRAME static bool ChildWait(void) { return poll(NULL, 0, 1300) == 0; }

static int LiveAsChild(const char* mode) {
  if (Equal(mode, "nobody") &&
      (setgroups(0, NULL) != 0 || setgid(kNobody) != 0 || setuid(kNobody) != 0)) {
    return 1;
  }
  if (Equal(mode, "filtered") && !FilterCall(SYS_rt_sigreturn, SECCOMP_RET_KILL_PROCESS)) return 2;
  if (chdir("/") != 0 || !ChildWait()) return 3;
  ChildWork();
  return 0;
}

int main(int argc, char** argv) {
  const char* mode = Argument(argc, argv, 1);
  const pid_t first = fork();
  if (first == 0) exit(LiveAsChild(mode));
  const pid_t second = fork();
  if (second == 0) _exit(LiveAsChild(mode));
  ParentWork();
  int statuses[] = {-1, -1};
  waitpid(first, &statuses[0], 0);
  waitpid(second, &statuses[1], 0);
  return Report(statuses[0] == 0 && statuses[1] == 0,
                "first=%d second=%d statuses=%#x,%#x each_ms=%.0f", first, second, statuses[0],
                statuses[1], kBurnSeconds * 1e3);
}
