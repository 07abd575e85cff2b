#include "output/jfr/context_events.h"

#include <algorithm>

#include "base/clock.h"
#include "output/jfr/metadata.h"

namespace prof::jfr {

void PutVitalsEvents(Encoder& out, int64_t ticks, const Vitals& vitals) {
  const int64_t length = vitals.end_ns - vitals.start_ns;
  const size_t start = out.size();
  out.Put(Type::kVitals, ticks, length);
  for (const VitalSign& sign : kVitalSigns)
    out.Put(vitals.*sign.value < 0 ? kUnknown : vitals.*sign.value);
  out.CloseEvent(start);

  // A share has no value for unknown.
  if (vitals.machine_capacity_ns <= 0 ||
      std::min({vitals.user_ns, vitals.system_ns, vitals.machine_busy_ns}) < 0) {
    return;
  }
  const auto share = [&](int64_t ns) {
    return std::clamp(static_cast<float>(ns) / static_cast<float>(vitals.machine_capacity_ns), 0.F,
                      1.F);
  };
  out.PutEvent(Type::kCpuLoad, static_cast<uint64_t>(ticks) + length, share(vitals.user_ns),
               share(vitals.system_ns), share(vitals.machine_busy_ns));
}

void PutEpisodeEvent(Encoder& out, int64_t ticks, const Episode& episode, uint32_t thread_key) {
  switch (episode.kind) {
    case EpisodeKind::kGcPause:
      return out.PutEvent(Type::kGcPause, ticks, episode.length_ns);
    case EpisodeKind::kWindow:
      return out.PutEvent(Type::kWindow, ticks, episode.length_ns, thread_key);
    case EpisodeKind::kTrigger:
      return out.PutEvent(Type::kTrigger, ticks, episode.length_ns, episode.condition);
  }
}

void PutNeighbourEvent(Encoder& out, int64_t ticks, const Neighbour& process) {
  // Under 128, a byte and a varint are the same.
  const int state = process.state & 0x7f;
  out.PutEvent(Type::kProcessSample, ticks, process.pid, process.parent, process.name,
               process.command_line, process.uid, state, process.born_ns / kMillisecond,
               process.user_seconds, process.system_seconds, process.cores, process.threads,
               process.virtual_bytes, process.resident_bytes, process.anonymous_bytes,
               process.file_bytes, process.shared_bytes, process.minor_faults, process.major_faults,
               process.read_bytes, process.written_bytes);
}

}  // namespace prof::jfr
