#include "agent/context/cpu_quota.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <vector>

#include "base/clock.h"

namespace prof {
namespace {

using Parts = std::vector<absl::string_view>;

struct Membership {
  std::string path;
  bool is_unified = true;
};

bool ListsCpu(absl::string_view list) {
  return absl::StrContains(absl::StrCat(",", list, ","), ",cpu,");
}

// A controller that version 1 has is missing from version 2.
std::optional<Membership> MembershipIn(absl::string_view cgroups) {
  std::optional<Membership> found;
  for (const absl::string_view line : absl::StrSplit(cgroups, '\n')) {
    const Parts parts = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (parts.size() != 3) continue;
    if (ListsCpu(parts[1])) return Membership{std::string(parts[2]), /*is_unified=*/false};
    if (parts[1].empty()) found = Membership{std::string(parts[2])};
  }
  return found;
}

std::string Unescaped(absl::string_view path) {
  return absl::StrReplaceAll(path, {{"\\040", " "}, {"\\011", "\t"}, {"\\134", "\\"}});
}

struct MountedCgroup {
  std::string mount;
  std::string below;  // Empty, or begins with a slash.
};

std::optional<MountedCgroup> Locate(const Membership& cgroup, absl::string_view mounts) {
  std::optional<MountedCgroup> found;  // The last, which may hide earlier ones.
  for (const absl::string_view line : absl::StrSplit(mounts, '\n')) {
    const size_t dash = line.find(" - cgroup");
    if (dash == line.npos) continue;
    const Parts before = absl::StrSplit(line.substr(0, dash), ' ');
    const Parts after = absl::StrSplit(line.substr(dash + 3), ' ');
    if (before.size() < 5 || after.size() < 3) continue;
    if (cgroup.is_unified ? after[0] != "cgroup2" : !ListsCpu(after[2])) continue;
    const std::string root = Unescaped(absl::StripSuffix(before[3], "/"));
    absl::string_view below = absl::StripSuffix(cgroup.path, "/");
    if (!absl::ConsumePrefix(&below, root) || (!below.empty() && below[0] != '/')) continue;
    if (!absl::StartsWith(below, "/..")) found = {Unescaped(before[4]), std::string(below)};
  }
  return found;
}

std::optional<CpuQuota> QuotaOf(const std::string& folder, bool is_unified, FileReader read) {
  const std::string text = is_unified
                               ? read(folder + "/cpu.max").value_or("")
                               : absl::StrCat(read(folder + "/cpu.cfs_quota_us").value_or(""),
                                              read(folder + "/cpu.cfs_period_us").value_or(""));
  const Parts words = absl::StrSplit(text, absl::ByAnyChar(" \n"), absl::SkipEmpty());
  uint64_t quota_us = 0;
  uint32_t period_us = 0;
  if (words.size() != 2 || !absl::SimpleAtoi(words[0], &quota_us) ||
      !absl::SimpleAtoi(words[1], &period_us) || quota_us == 0 || period_us == 0) {
    return std::nullopt;
  }
  return CpuQuota{folder, static_cast<double>(quota_us) / period_us, period_us * kMicrosecond};
}

}  // namespace

std::optional<CpuQuota> FindCpuQuota(FileReader read) {
  const std::optional<Membership> cgroup = MembershipIn(read("/proc/self/cgroup").value_or(""));
  if (!cgroup) return std::nullopt;
  std::optional<MountedCgroup> place = Locate(*cgroup, read("/proc/self/mountinfo").value_or(""));
  if (!place) return std::nullopt;
  CpuQuota lowest;
  while (true) {
    const std::optional<CpuQuota> quota =
        QuotaOf(place->mount + place->below, cgroup->is_unified, read);
    if (quota && (lowest.folder.empty() || quota->cores < lowest.cores)) lowest = *quota;
    if (place->below.empty()) return lowest;
    place->below.resize(place->below.rfind('/'));
  }
}

std::optional<int64_t> ThrottledPeriods(const CpuQuota& quota, FileReader read) {
  if (quota.folder.empty()) return 0;
  const std::string statistics = read(quota.folder + "/cpu.stat").value_or("");
  for (absl::string_view line : absl::StrSplit(statistics, '\n')) {
    int64_t periods = 0;
    if (absl::ConsumePrefix(&line, "nr_throttled ") && absl::SimpleAtoi(line, &periods))
      return periods;
  }
  return std::nullopt;
}

}  // namespace prof
