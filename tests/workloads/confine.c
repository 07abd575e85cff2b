// Runs a command with fewer rights. Usage: confine MODE COMMAND...
// deny-perf, kill-perf: under a seccomp filter that fails, or kills for, perf_event_open.
// kill-timers: under one that kills for timer_create.
// deny-restart, kill-restart: under one that fails, or kills for, restart_syscall.
// deny-new-code: under one that fails mprotect with PROT_EXEC, as systemd can.
// non-root: as the user nobody, unless the caller is already not root.
// landlock, landlock-all: the calling thread, or all, may create no file.
// no-new-privs, capset, bounding: with that flag, no capabilities, or CAP_CHOWN out of the set.
//
// "confine later" prints "ready", and then takes a mode from each line of its input and prints
// "finished LINE". After "thread ", a new thread takes it, and stays until the line "join".
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/workloads/filters.h"
#include "tests/workloads/workload.h"

static bool LeaveRoot(void) {
  enum { kNobody = 65534 };
  if (geteuid() != 0) return true;
  // A change of user clears the signal that ends this process along with its parent.
  int death_signal = 0;
  return prctl(PR_GET_PDEATHSIG, &death_signal) == 0 && setgroups(0, NULL) == 0 &&
         setgid(kNobody) == 0 && setuid(kNobody) == 0 && prctl(PR_SET_PDEATHSIG, death_signal) == 0;
}

// Spelt out, because the headers of older systems lack it.
static bool Landlock(unsigned flags) {
  enum { kCreateRuleset = 444, kRestrictSelf = 446, kMakeRegularFile = 1 << 8 };
  const uint64_t handled = kMakeRegularFile;
  const long rules = syscall(kCreateRuleset, &handled, sizeof handled, 0);
  if (rules < 0) return false;
  // With CAP_SYS_ADMIN it needs no flag, and leaves no trace in /proc.
  return syscall(kRestrictSelf, rules, flags) == 0 ||
         (errno == EPERM && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
          syscall(kRestrictSelf, rules, flags) == 0);
}

static bool DropCapabilities(void) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  const struct __user_cap_data_struct none[2] = {{0}};
  return syscall(SYS_capset, &header, none) == 0;
}

static bool DenyNewCode(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

static bool Confine(const char* mode) {
  if (Equal(mode, "deny-new-code")) return DenyNewCode();
  if (Equal(mode, "deny-perf")) return FilterCall(SYS_perf_event_open, SECCOMP_RET_ERRNO | EPERM);
  if (Equal(mode, "kill-perf")) return FilterCall(SYS_perf_event_open, SECCOMP_RET_KILL_PROCESS);
  if (Equal(mode, "kill-timers")) return FilterCall(SYS_timer_create, SECCOMP_RET_KILL_PROCESS);
  if (Equal(mode, "deny-restart"))
    return FilterCall(SYS_restart_syscall, SECCOMP_RET_ERRNO | EPERM);
  if (Equal(mode, "kill-restart")) return FilterCall(SYS_restart_syscall, SECCOMP_RET_KILL_PROCESS);
  if (Equal(mode, "non-root")) return LeaveRoot();
  if (Equal(mode, "landlock")) return Landlock(0);
  if (Equal(mode, "landlock-all")) return Landlock(1 << 3);
  if (Equal(mode, "no-new-privs")) return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
  if (Equal(mode, "capset")) return DropCapabilities();
  if (Equal(mode, "bounding")) return prctl(PR_CAPBSET_DROP, CAP_CHOWN, 0, 0, 0) == 0;
  errno = EINVAL;
  return false;
}

static bool good = true;
static sem_t confined, released;

static void* ConfineAndStay(void* mode) {
  good &= Confine(mode);
  sem_post(&confined);
  while (sem_wait(&released) != 0) continue;
  return NULL;
}

static int ConfineLater(void) {
  static const char kThread[] = "thread ";
  sem_init(&confined, 0, 0);
  sem_init(&released, 0, 0);
  setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");
  pthread_t thread = {0};
  for (char line[64]; fgets(line, sizeof line, stdin) != NULL;) {
    line[strcspn(line, "\n")] = '\0';
    if (strncmp(line, kThread, strlen(kThread)) == 0) {
      if (pthread_create(&thread, NULL, ConfineAndStay, line + strlen(kThread)) != 0) return 1;
      while (sem_wait(&confined) != 0) continue;
    } else if (Equal(line, "join")) {
      good &= sem_post(&released) == 0 && pthread_join(thread, NULL) == 0;
    } else {
      good &= Confine(line);
    }
    printf("finished %s\n", line);
  }
  return Report(good, "uid=%d", (int)geteuid());
}

int main(int argc, char** argv) {
  if (Equal(Argument(argc, argv, 1), "later")) return ConfineLater();
  const char* program = Argument(argc, argv, 2);
  if (!Confine(argv[1])) {
    perror(argv[1]);
    return 126;
  }
  execvp(program, argv + 2);
  perror(program);
  return 127;
}
