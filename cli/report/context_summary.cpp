#include "cli/report/context_summary.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/units.h"

namespace prof {
namespace {

void RaiseTo(std::optional<int64_t>& highest, int64_t value) {
  if (value >= 0) highest = std::max(highest.value_or(0), value);
}

// "3 GC pauses, 120 ms, longest 80.0 ms"
std::string EpisodesText(const EpisodesRecord& all, absl::string_view noun) {
  std::string text = absl::StrCat(all.count, " ", noun, all.count == 1 ? "" : "s");
  if (all.total_ns > 0) absl::StrAppend(&text, ", ", ReadableDuration(all.total_ns));
  if (all.total_ns > 0 && all.count > 1) {
    absl::StrAppend(&text, ", longest ", ReadableDuration(static_cast<double>(all.longest_ns)));
  }
  return text;
}

}  // namespace

ContextSummary SummarizeContext(const Profile& profile) {
  std::set<uint32_t> sampled;
  for (const Profile::Row& row : profile.Rows()) {
    if (row.key.kind != EventKind::kNativeFree) sampled.insert(row.key.process);
  }
  ContextSummary summary;
  std::map<uint32_t, VitalsRecord> by_process;
  for (const VitalsRecord& record : profile.vitals().vitals()) {
    if (sampled.contains(record.process)) by_process[record.process] += record;
  }
  for (const EpisodeKind kind : kEpisodeKinds) {
    for (const EpisodesRecord& record : profile.vitals().episodes(kind)) {
      if (!sampled.contains(record.process)) continue;
      summary.episodes[static_cast<size_t>(kind)] += record;
      by_process.try_emplace(record.process);
    }
  }
  summary.processes = by_process.size();
  for (const auto& [process, all] : by_process) {
    RaiseTo(summary.peak_heap_bytes, all.heap_used_bytes);
    RaiseTo(summary.peak_resident_bytes, all.resident_bytes);
    if (all.throttled.value()) {
      RaiseTo(summary.throttled_ns, std::llround(std::min(all.throttled.part, 0x1p62)));
    }
    if (all.cores.value() > summary.mean_cores) {
      summary.mean_cores = all.cores.value();
      summary.capacity_cores = all.capacity.value();
    }
  }
  return summary;
}

std::string ContextLine(const ContextSummary& summary) {
  std::vector<std::string> parts;
  const auto add_episodes = [&](EpisodeKind kind, absl::string_view noun) {
    if (summary.Of(kind).count > 0) parts.push_back(EpisodesText(summary.Of(kind), noun));
  };
  const auto add_amount = [&](absl::string_view name, std::optional<int64_t> amount, auto spell) {
    if (amount.value_or(0) == 0) return;
    parts.push_back(absl::StrCat(name, " ", spell(static_cast<double>(amount.value_or(0)))));
  };
  add_episodes(EpisodeKind::kGcPause, "GC pause");
  const size_t first_of_one = parts.size();
  add_amount("peak heap", summary.peak_heap_bytes, ReadableSize);
  add_amount("peak RSS", summary.peak_resident_bytes, ReadableSize);
  if (summary.mean_cores) {
    const std::optional<double> capacity = summary.capacity_cores;
    parts.push_back(absl::StrFormat("CPU %.2f%s cores", *summary.mean_cores,
                                    capacity ? absl::StrFormat(" of %.3g", *capacity) : ""));
  }
  add_amount("throttled", summary.throttled_ns, ReadableDuration);
  if (summary.processes > 1 && parts.size() > first_of_one) {
    parts.back() += " (each the highest of any process)";
  }
  add_episodes(EpisodeKind::kWindow, "window");
  add_episodes(EpisodeKind::kTrigger, "trigger");
  return absl::StrJoin(parts, "; ");
}

}  // namespace prof
