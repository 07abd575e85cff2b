#include "cli/input/context_cut.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

namespace prof {
namespace {

// A moment is inside or not; of anything longer, some time must be.
std::optional<TimeRange> PartWithin(const TimeRange& time, const TimeRange& range) {
  const TimeRange part{std::max(time.start_ns, range.start_ns),
                       std::min(time.end_ns, range.end_ns)};
  const bool is_inside = time.start_ns == time.end_ns
                             ? time.end_ns >= range.start_ns && time.end_ns < range.end_ns
                             : part.start_ns < part.end_ns;
  return is_inside ? std::optional(part) : std::nullopt;
}

bool CutToRange(Vitals& vitals, const TimeRange& range) {
  const std::optional<TimeRange> part = PartWithin({vitals.start_ns, vitals.end_ns}, range);
  if (!part) return false;
  const int64_t whole_ns = vitals.end_ns - vitals.start_ns;
  const int64_t part_ns = part->end_ns - part->start_ns;
  for (const VitalSign& sign : kVitalSigns) {
    int64_t& value = vitals.*sign.value;
    if (value < 0 || part_ns == whole_ns) continue;
    if (sign.unit == WeightUnit::kNanoseconds) {
      value = std::llround(static_cast<double>(value) * static_cast<double>(part_ns) /
                           static_cast<double>(whole_ns));
    } else if (part->end_ns < vitals.end_ns) {
      value = kNotKnown;  // It was read after the range.
    }
  }
  vitals.start_ns = part->start_ns;
  vitals.end_ns = part->end_ns;
  return true;
}

bool CutToRange(Episode& episode, const TimeRange& range) {
  const std::optional<TimeRange> part =
      PartWithin({episode.end_ns - episode.length_ns, episode.end_ns}, range);
  if (!part) return false;
  episode.end_ns = part->end_ns;
  episode.length_ns = part->end_ns - part->start_ns;
  return true;
}

template <typename Item>
void CutEach(std::vector<Item>& items, const TimeRange& range) {
  for (Item& item : std::exchange(items, {})) {
    if (CutToRange(item, range)) items.push_back(std::move(item));
  }
}

}  // namespace

void CutContext(Batch& batch, const TimeRange& range) {
  if (range.is_everything()) return;
  CutEach(batch.vitals, range);
  CutEach(batch.episodes, range);
  std::erase_if(batch.neighbours, [&](const Neighbour& process) {
    return !PartWithin({process.time_ns, process.time_ns}, range);
  });
}

}  // namespace prof
