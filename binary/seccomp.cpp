#include "binary/seccomp.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include <array>
#include <cstddef>
#include <optional>
#include <set>

#include "binary/machine_code.h"

namespace prof {
namespace {

struct NamedCall {
  int number;
  const char* name;
};

// Every system call that the library makes belongs in one of these lists. Perf is not among
// them: under a filter it is left alone, or first tried in a child.
#define CALL(name) \
  NamedCall { SYS_##name, #name }
// clang-format off
constexpr NamedCall kOnHostThreads[] = {
    CALL(rt_sigreturn), CALL(clock_gettime), CALL(futex), CALL(getpid), CALL(gettid),
    CALL(madvise), CALL(mmap), CALL(munmap), CALL(nanosleep), CALL(prctl), CALL(rt_sigaction),
    CALL(rt_sigprocmask), CALL(rt_sigtimedwait), CALL(rt_sigqueueinfo),
    CALL(rt_tgsigqueueinfo), CALL(sched_getscheduler),
    CALL(sigaltstack),
    CALL(timer_create), CALL(timer_delete), CALL(timer_settime),
#ifndef __GLIBC__
    CALL(membarrier), CALL(tgkill),
#endif
};
constexpr NamedCall kOnOwnThreads[] = {
    CALL(openat), CALL(accept4), CALL(bind), CALL(brk), CALL(capget), CALL(capset),
    CALL(clock_getres), CALL(clock_nanosleep), CALL(clone), {435, "clone3"}, CALL(close),
    {436, "close_range"}, CALL(exit), CALL(faccessat), {439, "faccessat2"},
    CALL(fchownat), CALL(fcntl), CALL(flock), CALL(fsetxattr), CALL(fstat), CALL(ftruncate),
    CALL(getcwd), CALL(getdents64), CALL(getegid), CALL(geteuid), CALL(getrandom),
    CALL(getresuid), CALL(getsockopt), CALL(kill), CALL(lgetxattr), CALL(listen), CALL(lseek), CALL(mprotect),
    CALL(mremap), CALL(newfstatat), CALL(pipe2), CALL(ppoll),
    CALL(getrusage), CALL(pread64), CALL(prlimit64), CALL(pwrite64),
    CALL(read), CALL(recvfrom), CALL(restart_syscall), CALL(sched_getaffinity),
    CALL(sched_yield), CALL(sendto), CALL(set_robust_list), CALL(setsockopt), CALL(socket),
    CALL(sysinfo), CALL(tgkill), CALL(uname), CALL(write),
#ifdef SYS_poll
    CALL(access), CALL(mkdir), CALL(poll), CALL(readlink), CALL(rename), CALL(rmdir), CALL(unlink),
    {334, "rseq"},
#if !defined(__GLIBC__) || __GLIBC_MINOR__ < 33
    CALL(lstat), CALL(stat),
#endif
#ifndef __GLIBC__
    CALL(open),
#endif
#else
    CALL(mkdirat), CALL(readlinkat), CALL(renameat), CALL(unlinkat), {293, "rseq"},
#endif
};
constexpr NamedCall kToPush[] = {
    CALL(connect), CALL(eventfd2), CALL(getgid), CALL(getpeername), CALL(getsockname), CALL(getuid),
    CALL(ioctl), CALL(recvmsg), CALL(sendmmsg), CALL(sendmsg), CALL(shutdown), CALL(socketpair),
    CALL(writev),
};
constexpr NamedCall kToAttach[] = {CALL(memfd_create)};
// clang-format on
#undef CALL

constexpr uint32_t kArchitecture = kElfMachine | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE;

bool IsDenial(uint32_t verdict) {
  const uint32_t action = verdict & SECCOMP_RET_ACTION_FULL;
  return action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG;
}

bool IsFatal(uint32_t verdict) {
  const uint32_t action = verdict & SECCOMP_RET_ACTION_FULL;
  return IsDenial(verdict) && action != SECCOMP_RET_ERRNO && action != SECCOMP_RET_TRACE &&
         action != SECCOMP_RET_USER_NOTIF;
}

// Nothing if that depends on what is not known.
std::optional<bool> IsTaken(const sock_filter& jump, std::optional<uint32_t> value) {
  if (!value || BPF_SRC(jump.code) != BPF_K) return std::nullopt;
  if (BPF_OP(jump.code) == BPF_JEQ) return *value == jump.k;
  if (BPF_OP(jump.code) == BPF_JGT) return *value > jump.k;
  if (BPF_OP(jump.code) == BPF_JGE) return *value >= jump.k;
  return (*value & jump.k) != 0;
}

std::optional<uint32_t> AccumulatorAfter(const sock_filter& step, std::optional<uint32_t> value,
                                         int number) {
  if (step.code == (BPF_LD | BPF_W | BPF_ABS)) {
    if (step.k == offsetof(seccomp_data, nr)) return number;
    if (step.k == offsetof(seccomp_data, arch)) return kArchitecture;
  }
  if (step.code == (BPF_ALU | BPF_AND | BPF_K) && value) return *value & step.k;
  return std::nullopt;
}

// Follows every path that the call's arguments could take. Filters only jump forward.
bool MayReach(std::span<const sock_filter> filter, int number,
              bool (*is_sought)(uint32_t verdict)) {
  using State = std::pair<size_t, std::optional<uint32_t>>;
  for (std::set<State> states = {{0, 0}}; !states.empty(); states.erase(states.begin())) {
    const auto [at, value] = *states.begin();
    if (at >= filter.size()) return true;
    const sock_filter& step = filter[at];
    if (BPF_CLASS(step.code) == BPF_RET) {
      if (BPF_RVAL(step.code) != BPF_K || is_sought(step.k)) return true;
    } else if (BPF_CLASS(step.code) != BPF_JMP) {
      states.emplace(at + 1, AccumulatorAfter(step, value, number));
    } else if (BPF_OP(step.code) == BPF_JA) {
      states.emplace(at + 1 + step.k, value);
    } else {
      const std::optional<bool> taken = IsTaken(step, value);
      if (taken != false) states.emplace(at + 1 + step.jt, value);
      if (taken != true) states.emplace(at + 1 + step.jf, value);
    }
  }
  return false;
}

}  // namespace

bool MayKillFor(std::span<const sock_filter> filter, int number) {
  return MayReach(filter, number, IsFatal);
}

bool MayDeny(std::span<const sock_filter> filter, int number) {
  return MayReach(filter, number, IsDenial);
}

const char* FirstFatalCall(std::span<const sock_filter> filter, CallsOf user,
                           bool has_capabilities) {
  const std::array<std::span<const NamedCall>, 3> lists = {kOnHostThreads, kOnOwnThreads,
                                                           kToAttach};
  for (const auto& calls : std::span(lists).first(static_cast<size_t>(user) + 1)) {
    for (const NamedCall& call : calls) {
      if (call.number == SYS_capset && !has_capabilities) continue;
      if (MayKillFor(filter, call.number)) return call.name;
    }
  }
  return nullptr;
}

const char* FirstFatalNetworkCall(std::span<const sock_filter> filter) {
  for (const NamedCall& call : kToPush) {
    if (MayKillFor(filter, call.number)) return call.name;
  }
  return nullptr;
}

}  // namespace prof
