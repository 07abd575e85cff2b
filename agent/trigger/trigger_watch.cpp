#include "agent/trigger/trigger_watch.h"

#include <algorithm>
#include <array>
#include <utility>

namespace prof {

const Trigger* TriggerWatch::Mark(Batch& batch) {
  std::array<int64_t, Trigger::kGcPause + 1> most{};
  most[Trigger::kCpu] = TakeCpuLoad(batch).value_or(0);
  const auto note = [&](Trigger::Measure measure, int64_t value) {
    most[measure] = std::max(most[measure], value);
  };
  for (const Vitals& vitals : batch.vitals) {
    note(Trigger::kResident, vitals.resident_bytes);
    note(Trigger::kHeap, vitals.heap_used_bytes);
  }
  for (const Episode& episode : batch.episodes) {
    if (episode.kind == EpisodeKind::kGcPause) note(Trigger::kGcPause, episode.length_ns);
  }

  const Trigger* first = nullptr;
  for (const Trigger& trigger : triggers_) {
    if (most[trigger.measure] <= trigger.above) continue;
    if (first == nullptr) first = &trigger;
    batch.episodes.push_back({.kind = EpisodeKind::kTrigger,
                              .end_ns = batch.end_ns,
                              .length_ns = batch.end_ns - batch.start_ns,
                              .condition = trigger.text});
  }
  return first;
}

std::optional<int64_t> TriggerWatch::TakeCpuLoad(const Batch& batch) {
  for (const Vitals& vitals : batch.vitals) {
    if (vitals.user_ns < 0 || vitals.system_ns < 0 || vitals.capacity_ns <= 0) continue;
    measured_ns_ += vitals.end_ns - vitals.start_ns;
    cpu_ns_ += vitals.user_ns + vitals.system_ns;
    capacity_ns_ += vitals.capacity_ns;
  }
  if (measured_ns_ < kSecond * 3 / 4) return std::nullopt;
  measured_ns_ = 0;
  const auto capacity = static_cast<double>(std::exchange(capacity_ns_, 0));
  return static_cast<int64_t>(1000 * static_cast<double>(std::exchange(cpu_ns_, 0)) / capacity);
}

}  // namespace prof
