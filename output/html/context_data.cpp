#include "output/html/context_data.h"

#include <algorithm>
#include <cmath>

#include "base/clock.h"

namespace prof {
namespace {

// To four decimals: further digits would only make the page larger.
JsonText RatioAsJson(const KnownRatio& ratio) {
  constexpr double kSteps = 1e4;
  const std::optional<double> value = ratio.value();
  return value ? JsonText(std::round(*value * kSteps) / kSteps) : JsonText();
}

JsonText ReadingAsJson(int64_t bytes) { return bytes < 0 ? JsonText() : JsonText(bytes); }

std::vector<JsonText> FiguresOf(const VitalsRecord& record) {
  return {RatioAsJson(record.cores),
          RatioAsJson(record.capacity),
          RatioAsJson(record.machine),
          RatioAsJson(record.throttled),
          ReadingAsJson(record.resident_bytes),
          ReadingAsJson(record.heap_used_bytes),
          ReadingAsJson(record.heap_committed_bytes)};
}

std::vector<JsonText> FiguresOf(const EpisodesRecord& record) {
  return {record.count, std::llround(std::min(record.total_ns, 0x1p62)), record.longest_ns,
          record.condition};
}

}  // namespace

JsonText DescribeContext(const VitalsTrack& track, int64_t start_ns,
                         absl::FunctionRef<bool(uint32_t)> is_wanted) {
  const int64_t origin_ms = start_ns / kMillisecond;
  const auto list = [&](const auto& records) {
    std::vector<JsonText> items;
    for (const auto& record : records) {
      if (!is_wanted(record.process)) continue;
      std::vector<JsonText> fields = FiguresOf(record);
      const int64_t start_ms = record.start_ns / kMillisecond;
      fields.insert(fields.begin(), {record.process, start_ms - origin_ms,
                                     record.end_ns / kMillisecond - start_ms});
      items.emplace_back(fields);
    }
    return JsonText(items);
  };
  return JsonText::Object({{"vitals", list(track.vitals())},
                           {"gcPauses", list(track.episodes(EpisodeKind::kGcPause))},
                           {"windows", list(track.episodes(EpisodeKind::kWindow))},
                           {"triggers", list(track.episodes(EpisodeKind::kTrigger))}});
}

}  // namespace prof
