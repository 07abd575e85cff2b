// Runs a command with fewer rights. Usage: confine MODE COMMAND...
// deny-perf, kill-perf: under a seccomp filter that fails, or kills for, perf_event_open.
// kill-timers: under one that kills for timer_create.
// deny-restart, kill-restart: under one that fails, or kills for, restart_syscall.
// non-root: as the user nobody, unless the caller is already not root.
#include <errno.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

static bool Filter(unsigned call, unsigned verdict) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, verdict),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog program = {.len = sizeof rules / sizeof rules[0], .filter = rules};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

static bool LeaveRoot(void) {
  enum { kNobody = 65534 };
  if (geteuid() != 0) return true;
  // A change of user clears the signal that ends this process along with its parent.
  int death_signal = 0;
  return prctl(PR_GET_PDEATHSIG, &death_signal) == 0 && setgroups(0, NULL) == 0 &&
         setgid(kNobody) == 0 && setuid(kNobody) == 0 && prctl(PR_SET_PDEATHSIG, death_signal) == 0;
}

static bool Confine(const char* mode) {
  if (Equal(mode, "deny-perf")) return Filter(SYS_perf_event_open, SECCOMP_RET_ERRNO | EPERM);
  if (Equal(mode, "kill-perf")) return Filter(SYS_perf_event_open, SECCOMP_RET_KILL_PROCESS);
  if (Equal(mode, "kill-timers")) return Filter(SYS_timer_create, SECCOMP_RET_KILL_PROCESS);
  if (Equal(mode, "deny-restart")) return Filter(SYS_restart_syscall, SECCOMP_RET_ERRNO | EPERM);
  if (Equal(mode, "kill-restart")) return Filter(SYS_restart_syscall, SECCOMP_RET_KILL_PROCESS);
  if (Equal(mode, "non-root")) return LeaveRoot();
  errno = EINVAL;
  return false;
}

int main(int argc, char** argv) {
  const char* program = Argument(argc, argv, 2);
  if (!Confine(argv[1])) {
    perror(argv[1]);
    return 126;
  }
  execvp(program, argv + 2);
  perror(program);
  return 127;
}
