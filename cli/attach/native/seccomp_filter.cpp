#include "cli/attach/native/seccomp_filter.h"

#include <absl/strings/str_cat.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <optional>
#include <set>
#include <vector>

#include "base/proc_text.h"
#include "binary/machine_code.h"
#include "cli/attach/other_process.h"

namespace prof {
namespace {

struct NamedCall {
  int number;
  const char* name;
};

// What the guest code, the loader and the agent use. The agent does without perf under a filter.
#define CALL(name) \
  NamedCall { SYS_##name, #name }
// clang-format off
constexpr NamedCall kUsedCalls[] = {
    CALL(accept4), CALL(bind), CALL(brk), CALL(capget), CALL(capset), CALL(clock_getres),
    CALL(clock_gettime), CALL(clock_nanosleep), CALL(clone), {435, "clone3"}, CALL(close),
    {436, "close_range"}, CALL(exit), CALL(faccessat), {439, "faccessat2"}, CALL(fcntl),
    CALL(flock), CALL(fstat), CALL(ftruncate), CALL(futex), CALL(getcwd), CALL(getdents64),
    CALL(geteuid), CALL(getpid), CALL(getrandom), CALL(getresuid), CALL(getsockopt), CALL(gettid),
    CALL(listen), CALL(lseek), CALL(madvise), CALL(memfd_create), CALL(mmap), CALL(mprotect),
    CALL(mremap), CALL(munmap), CALL(nanosleep), CALL(newfstatat), CALL(openat), CALL(ppoll),
    CALL(prctl), CALL(pread64), CALL(prlimit64), CALL(pwrite64), CALL(read), CALL(recvfrom),
    CALL(restart_syscall), {334, "rseq"}, CALL(rt_sigaction), CALL(rt_sigprocmask),
    CALL(rt_sigreturn), CALL(rt_sigtimedwait), CALL(rt_tgsigqueueinfo), CALL(sched_getaffinity),
    CALL(sched_yield), CALL(sendto), CALL(set_robust_list), CALL(setsockopt), CALL(socket),
    CALL(sysinfo), CALL(tgkill), CALL(timer_create), CALL(timer_delete), CALL(timer_settime),
    CALL(uname), CALL(write),
#ifdef SYS_poll
    CALL(access), CALL(mkdir), CALL(poll), CALL(readlink), CALL(rename), CALL(unlink),
#endif
};
// clang-format on
#undef CALL

constexpr uint32_t kArchitecture = kElfMachine | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE;

using Filter = std::vector<sock_filter>;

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

// In a container, all processes have the runtime's filter, which fails calls rather than killing.
bool HasOurFilters(pid_t tid, absl::string_view status) {
  const std::string ours = ReadProc(getpid(), "status");
  return StatusField(ours, "Seccomp") == "2" && HaveAsManyFilters(ours, status) &&
         IsSameFile("/proc/self/ns/mnt", ProcPath(tid, "ns/mnt"));
}

// Capabilities that hold only within a user namespace do not let us read filters.
bool IsInUserNamespace() {
  constexpr ino_t kFirstUserNamespace = 0xeffffffd;
  struct stat ours{};
  return stat("/proc/self/ns/user", &ours) == 0 && ours.st_ino != kFirstUserNamespace;
}

bool MayReadFilters() {
  const std::string ours = ReadProc(getpid(), "status");
  return StatusField(ours, "Seccomp") == "0" && HasStatusBit(ours, "CapEff", CAP_SYS_ADMIN) &&
         !IsInUserNamespace();
}

bool HasCapabilities(pid_t tid) {
  const std::string status = ReadProc(tid, "status");
  return StatusField(status, "CapPrm").find_first_not_of('0') != absl::string_view::npos;
}

Status Unreadable() {
  return Failure(
      "it has a seccomp filter, which might kill it for loading the profiler; run prof as root, "
      "outside any container, so that it can read the filter");
}

// Whether the thread has filters that have to be read. Fails if they cannot be.
StatusOr<bool> HasFiltersToRead(pid_t tid) {
  const std::string status = ReadProc(tid, "status");
  const absl::string_view mode = StatusField(status, "Seccomp");
  if (mode == "1") return Failure("it is in strict seccomp mode, where nothing can be loaded");
  if (mode != "2" || HasOurFilters(tid, status)) return false;
  if (!MayReadFilters()) return Unreadable();
  return true;
}

// Those of a stopped thread, unless they are taken on trust.
StatusOr<std::vector<Filter>> ReadFilters(pid_t tid) {
  constexpr int kGetFilter = 0x420c;
  const StatusOr<bool> has_any = HasFiltersToRead(tid);
  if (!has_any.ok()) return has_any.status();
  std::vector<Filter> filters;
  while (*has_any) {
    Filter filter(BPF_MAXINSNS);
    const long size = syscall(SYS_ptrace, kGetFilter, tid, filters.size(), filter.data());
    if (size < 0 && errno == ENOENT) break;
    if (size < 0) return Unreadable();
    filters.emplace_back(filter.begin(), filter.begin() + size);
  }
  return filters;
}

}  // namespace

bool MayKillFor(std::span<const sock_filter> filter, int number) {
  return MayReach(filter, number, IsFatal);
}

bool HaveAsManyFilters(absl::string_view status, absl::string_view other) {
  const absl::string_view count = StatusField(status, "Seccomp_filters");
  return !count.empty() && count == StatusField(other, "Seccomp_filters");
}

Status CheckSeccompModes(pid_t pid) {
  for (const pid_t tid : ListIds(ProcPath(pid, "task"))) {
    if (Status status = HasFiltersToRead(tid).status(); !status.ok()) return status;
  }
  return OkStatus();
}

Status CheckSeccompFilters(pid_t tid) {
  const StatusOr<std::vector<Filter>> filters = ReadFilters(tid);
  if (!filters.ok()) return filters.status();
  for (const Filter& filter : *filters) {
    for (const NamedCall& call : kUsedCalls) {
      // Many services forbid this one, which the agent needs only if it has capabilities to change.
      if (call.number == SYS_capset && !HasCapabilities(tid)) continue;
      if (!MayKillFor(filter, call.number)) continue;
      return Failure(absl::StrCat("its seccomp filter may kill it for calling ", call.name,
                                  ", which the profiler does; have the filter fail such calls "
                                  "instead (systemd: SystemCallErrorNumber=EPERM)"));
    }
  }
  return OkStatus();
}

bool FiltersAllow(pid_t tid, int number) {
  const StatusOr<std::vector<Filter>> filters = ReadFilters(tid);
  return filters.ok() && std::ranges::none_of(*filters, [&](const Filter& filter) {
           return MayReach(filter, number, IsDenial);
         });
}

}  // namespace prof
