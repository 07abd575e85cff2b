#include "agent/remote/access.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "host/proc_files.h"

namespace prof {
namespace {

constexpr uid_t kUsualOverflowUid = 65534;
constexpr const char* kContainerMarks[] = {
    "/.dockerenv", "/run/.containerenv", "/var/run/secrets/kubernetes.io", "/dev/termination-log"};

std::string NewKey() {
  std::array<uint64_t, 2> secret{};
  if (getrandom(secret.data(), sizeof secret, GRND_NONBLOCK) != sizeof secret) return {};
  return absl::StrCat(kKeyPrefix, absl::Hex(secret[0], absl::kZeroPad16),
                      absl::Hex(secret[1], absl::kZeroPad16));
}

}  // namespace

int FiltersOnThisThread() { return FiltersIn(ReadThreadStatus()); }

int FiltersOfContainer() {
  const bool in_container = std::any_of(std::begin(kContainerMarks), std::end(kContainerMarks),
                                        [](const char* path) { return access(path, F_OK) == 0; });
  if (!in_container) return 0;
  // A runtime installs one. Any more are those of the first process, which may be this one.
  return std::min(FiltersIn(ReadProcFile("/proc/1/status").value_or("")), 1);
}

std::string WhyListeningIsRisky(const Sandbox& sandbox, int filters_of_container,
                                int filters_at_start) {
  if (!sandbox.on_this_thread || !sandbox.on_main_thread) {
    return "/proc cannot say whether a socket is safe here";
  }
  if (std::max(*sandbox.on_this_thread, *sandbox.on_main_thread) >
      std::min(filters_of_container, filters_at_start)) {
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

Key::Key() : text_(NewKey()), file_(memfd_create(text_.c_str(), MFD_CLOEXEC)) {}

bool MatchesKey(absl::string_view shown, absl::string_view key) {
  if (key.empty() || shown.size() != key.size()) return false;
  int difference = 0;
  for (size_t at = 0; at < key.size(); ++at) difference |= shown[at] ^ key[at];
  return difference == 0;
}

bool NeedsKey(const Config& request) {
  return !request.file.empty() || !request.log_file.empty() || request.loop ||
         request.push.backend || request.jfr.sync;
}

}  // namespace prof
