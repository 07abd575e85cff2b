#include "agent/remote/access.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>

#include "host/proc_files.h"

namespace prof {
namespace {

constexpr uid_t kUsualOverflowUid = 65534;
constexpr const char* kContainerMarks[] = {"/.dockerenv", "/run/.containerenv",
                                           "/var/run/secrets/kubernetes.io"};

std::optional<int> FiltersIn(absl::string_view status) {
  if (status.empty()) return std::nullopt;
  int count = 0;
  if (absl::SimpleAtoi(StatusField(status, "Seccomp_filters"), &count)) return count;
  // Linux before 5.9 says only whether there are any.
  const absl::string_view mode = StatusField(status, "Seccomp");
  return mode.empty() || mode == "0" ? 0 : 1;
}

}  // namespace

Sandbox Sandbox::Read() {
  return {FiltersIn(ReadThreadStatus()), FiltersIn(ReadProcFile("/proc/self/status").value_or(""))};
}

int FiltersOfContainer() {
  const bool in_container = std::any_of(std::begin(kContainerMarks), std::end(kContainerMarks),
                                        [](const char* path) { return access(path, F_OK) == 0; });
  if (!in_container) return 0;
  // A runtime installs one. Any more are those of the first process, which may be this one.
  return std::min(FiltersIn(ReadProcFile("/proc/1/status").value_or("")).value_or(0), 1);
}

std::string WhyListeningIsRisky(const Sandbox& sandbox, int filters_of_container) {
  if (!sandbox.on_this_thread || !sandbox.on_main_thread) {
    return "/proc cannot say whether a socket is safe here";
  }
  if (std::max(*sandbox.on_this_thread, *sandbox.on_main_thread) > filters_of_container) {
    return "a seccomp filter may kill for opening a socket";
  }
  return {};
}

Owner Owner::Read() {
  Owner owner{.gained_rights = getauxval(AT_SECURE) != 0};
  getresuid(&owner.real, &owner.effective, &owner.saved);
  const std::optional<std::string> map = ReadProcFile("/proc/self/uid_map");
  if (!map || !absl::StrContains(*map, " 4294967295")) {
    uid_t overflow = 0;
    const bool is_known =
        absl::SimpleAtoi(ReadProcFile("/proc/sys/kernel/overflowuid").value_or(""), &overflow);
    owner.stranger = is_known ? overflow : kUsualOverflowUid;
  }
  return owner;
}

bool MayCommand(uid_t peer, const Owner& owner) {
  if (peer == owner.stranger) return false;
  return peer == 0 || (!owner.gained_rights && peer == owner.real && peer == owner.effective &&
                       peer == owner.saved);
}

}  // namespace prof
