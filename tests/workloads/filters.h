// For workloads that set seccomp filters. Safe in a signal handler.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// Gives up to 12 calls one verdict, and the rest another.
static inline bool SetFilter(const unsigned* calls, int count, unsigned if_listed,
                             unsigned otherwise, bool for_all_threads) {
  struct sock_filter rules[16] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
  for (int i = 0; i < count; i++) {
    rules[1 + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i], count - i, 0);
  }
  rules[count + 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, otherwise);
  rules[count + 2] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, if_listed);
  const struct sock_fprog program = {count + 3, rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return false;
  if (!for_all_threads) return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0;
}

// For the calling thread.
static inline bool FilterCall(unsigned call, unsigned verdict) {
  return SetFilter(&call, 1, verdict, SECCOMP_RET_ALLOW, false);
}

static inline bool AllowOnly(const unsigned* calls, int count, bool for_all_threads) {
  return SetFilter(calls, count, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS, for_all_threads);
}
