// Usage: stopwatch [NAME=VALUE...] PROGRAM [ARGUMENT...]
// Runs a program with those variables set, and reports its time to exit, CPU time and peak RSS.
// The harness cannot do this itself: a child's peak RSS starts from that of its parent.

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

int main(int argc, char** argv) {
  int first = 1;
  while (Argument(argc, argv, first)[0] != '/' && strchr(argv[first], '=')) putenv(argv[first++]);

  double start = WallSeconds();
  pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // The harness kills only us when a run hangs.
    execv(argv[first], argv + first);
    perror(argv[first]);
    _exit(127);
  }
  int status = 0;
  struct rusage usage;
  if (child < 0 || wait4(child, &status, 0, &usage) < 0) {
    return Report(false, "cannot run the program: %s", strerror(errno));
  }
  double elapsed = WallSeconds() - start;
  struct timeval cpu;
  timeradd(&usage.ru_utime, &usage.ru_stime, &cpu);
  return Report(status == 0, "wait_status=%d elapsed_ms=%.3f child_cpu_ms=%ld peak_rss_kib=%ld",
                status, elapsed * 1e3, cpu.tv_sec * 1000 + cpu.tv_usec / 1000, usage.ru_maxrss);
}
