// Works only when told to, a line at a time, and then prints "finished LINE". Ends with its input.
// first, second, third: burns CPU in that function. sandbox: forbids sockets and opening files,
// on pain of death. setuid: becomes the user nobody. keepcaps: does so as libcap's users do.
// capset: gives up all capabilities. regain: checks that it cannot change its groups.
// Usage: phases CPU_SECONDS_EACH
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

OWN_FRAME static void first(double until) { BurnUntil(until); }
OWN_FRAME static void second(double until) { BurnUntil(until); }
OWN_FRAME static void third(double until) { BurnUntil(until); }

static bool Sandbox(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_accept4, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog program = {.len = sizeof rules / sizeof rules[0], .filter = rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return false;
  // With the instruction itself, which no hook can see.
  long result = SYS_seccomp;
  __asm__ volatile("syscall"
                   : "+a"(result)
                   : "D"((long)SECCOMP_SET_MODE_FILTER), "S"(SECCOMP_FILTER_FLAG_TSYNC),
                     "d"(&program)
                   : "rcx", "r11", "memory");
  return result == 0;
}

enum { kNobody = 65534 };

static bool SetCapabilities(unsigned set) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  const struct __user_cap_data_struct halves[2] = {{.effective = set, .permitted = set}};
  return syscall(SYS_capset, &header, halves) == 0;
}

static bool LeaveRootWithCapabilities(void) {
  return prctl(PR_SET_KEEPCAPS, 1) == 0 && setresuid(kNobody, kNobody, kNobody) == 0 &&
         SetCapabilities(1U << CAP_SETGID | 1U << CAP_CHOWN) &&
         setresgid(kNobody, kNobody, kNobody) == 0 && initgroups("nobody", kNobody) == 0 &&
         setgroups(0, NULL) == 0;
}

int main(int argc, char** argv) {
  const double seconds = NumberArgument(argc, argv, 1);
  setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");
  bool good = true;
  for (char line[32]; fgets(line, sizeof line, stdin) != NULL;) {
    const double until = ThreadCpuSeconds() + seconds;
    if (Equal(line, "first\n")) first(until);
    if (Equal(line, "second\n")) second(until);
    if (Equal(line, "third\n")) third(until);
    if (Equal(line, "sandbox\n")) good &= Sandbox();
    if (Equal(line, "setuid\n")) good &= setgid(kNobody) == 0 && setuid(kNobody) == 0;
    if (Equal(line, "keepcaps\n")) good &= LeaveRootWithCapabilities();
    if (Equal(line, "capset\n")) good &= SetCapabilities(0);
    if (Equal(line, "regain\n")) good &= setgroups(0, NULL) != 0 && errno == EPERM;
    printf("finished %s", line);
  }
  return Report(good, "cpu_ms=%.1f", ThreadCpuSeconds() * 1e3);
}
