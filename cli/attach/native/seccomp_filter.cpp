#include "cli/attach/native/seccomp_filter.h"

#include <absl/strings/str_cat.h>
#include <linux/capability.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "base/proc_text.h"
#include "binary/seccomp.h"
#include "cli/attach/other_process.h"

namespace prof {
namespace {

using Filter = std::vector<sock_filter>;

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
    if (const char* call = FirstFatalCall(filter, CallsOf::kAttach, HasCapabilities(tid))) {
      return Failure(absl::StrCat("its seccomp filter may kill it for calling ", call,
                                  ", which the profiler does; have the filter fail such calls "
                                  "instead (systemd: SystemCallErrorNumber=EPERM)"));
    }
  }
  return OkStatus();
}

bool FiltersAllow(pid_t tid, int number) {
  const StatusOr<std::vector<Filter>> filters = ReadFilters(tid);
  return filters.ok() && std::ranges::none_of(*filters, [&](const Filter& filter) {
           return MayDeny(filter, number);
         });
}

}  // namespace prof
