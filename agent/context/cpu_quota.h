// The limit that cgroups put on this process's CPU time, and how often it has been reached.
// Context: opens files, so only on a thread with private descriptors; never in a signal handler.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>
#include <string>

namespace prof {

using FileReader = absl::FunctionRef<std::optional<std::string>(const std::string& path)>;

struct CpuQuota {
  std::string folder;  // Of the cgroup that sets it; empty if none does.
  double cores = 0;
  int64_t period_ns = 0;

  friend bool operator==(const CpuQuota&, const CpuQuota&) = default;
};

// The lowest of this process's cgroup and those above it that are in sight, in version 1 or 2.
// Nothing if its cgroup is not in sight.
std::optional<CpuQuota> FindCpuQuota(FileReader read);

// How many periods have ended with the quota used up.
std::optional<int64_t> ThrottledPeriods(const CpuQuota& quota, FileReader read);

}  // namespace prof
