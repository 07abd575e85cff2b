// The vital signs and episodes of a profile's sampled processes, in a few figures.
// Context: allocates; never in a signal handler.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "profile/profile.h"
#include "profile/vitals_track.h"

namespace prof {

// Episodes are added up. Each other figure is the highest of any one process: processes may share
// a cgroup, and need not run at the same time.
struct ContextSummary {
  const EpisodesRecord& Of(EpisodeKind kind) const { return episodes[static_cast<size_t>(kind)]; }

  size_t processes = 0;  // Those that have any context.
  std::array<EpisodesRecord, kEpisodeKinds.size()> episodes;
  std::optional<int64_t> peak_heap_bytes;
  std::optional<int64_t> peak_resident_bytes;
  std::optional<double> mean_cores;
  std::optional<double> capacity_cores;  // Of the process that `mean_cores` is of.
  std::optional<int64_t> throttled_ns;
};

ContextSummary SummarizeContext(const Profile& profile);

// One line, without what is unknown or zero; so it may be empty.
std::string ContextLine(const ContextSummary& summary);

}  // namespace prof
