#include "base/perf_policy.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <sys/utsname.h>

#include <array>
#include <cerrno>

#include "base/proc_text.h"
#include "base/status.h"

namespace prof {
namespace {

using Version = std::array<int, 3>;

Version ParseRelease(absl::string_view release) {
  Version version{};
  size_t place = 0;
  for (const absl::string_view part :
       absl::StrSplit(release.substr(0, release.find_first_not_of("0123456789.")), '.')) {
    if (place == version.size() || !absl::SimpleAtoi(part, &version[place])) break;
    ++place;
  }
  return version;
}

}  // namespace

std::string KernelRelease() {
  utsname system{};
  uname(&system);
  return system.release;
}

std::string WhyKernelLacksPerfSignals(absl::string_view release) {
  // From 5.13 to 5.17 it could, but killed a thread that had SIGTRAP blocked.
  if (ParseRelease(release) >= Version{5, 18}) return {};
  return absl::StrCat("perf signals need Linux 5.18, and this is ", release);
}

std::string WhyPerfIsRisky(absl::string_view release) {
  if (std::string why = WhyKernelLacksPerfSignals(release); !why.empty()) return why;
  const Version version = ParseRelease(release);
  const auto within = [&](Version first, Version end) { return version >= first && version < end; };
  // 6.11 made the signal wait for the return to user mode (commit c5d93d23a260).
  if (version < Version{6, 11}) return "before Linux 6.11 perf signals can interrupt system calls";
  // Mended in 6.15 (commit 56799bc03565), and in 6.12.24.
  if (version < Version{6, 15} && !within({6, 12, 24}, {6, 13})) {
    return absl::StrCat("Linux ", release, " can hang a thread that ends a perf event");
  }
  if (within({6, 16}, {6, 18})) {
    return absl::StrCat("Linux ", release, " can deadlock when a perf timer stops itself");
  }
  return {};
}

std::string WhyPerfIsRiskyInThread(absl::string_view status, bool are_lent) {
  if (status.empty()) return "/proc cannot say whether perf is safe here";
  const absl::string_view seccomp = StatusField(status, "Seccomp");
  if (!are_lent && !seccomp.empty() && seccomp != "0")
    return "a seccomp filter may kill for asking for perf";
  if (ShowsDebugger(status)) return "a debugger would stop at each perf signal";
  return {};
}

std::string WhyPerfIsRefused(int error) {
  if (error == 0) return {};
  if (error == EACCES) return "perf needs CAP_PERFMON, or kernel.perf_event_paranoid at most 1";
  return ErrnoToStatus(error, "perf_event_open").message();
}

}  // namespace prof
