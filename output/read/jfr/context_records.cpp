#include "output/read/jfr/context_records.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/clock.h"
#include "profile/batch.h"

namespace prof::jfr_in {
namespace {

struct Stretch {
  int64_t start_ns;
  int64_t end_ns;
};

std::optional<Stretch> StretchOf(const Chunk& chunk, const Record& event) {
  const uint64_t start = event.Number("startTime");
  const Stretch stretch{chunk.TimeOf(start), chunk.TimeOf(start + event.Number("duration"))};
  if (stretch.start_ns < 0 || stretch.end_ns < stretch.start_ns || stretch.end_ns > kLatestTime)
    return std::nullopt;
  return stretch;
}

float FloatOf(const Record& event, absl::string_view field) {
  const absl::string_view bytes = event.Bytes(event.IndexOf(field));
  uint32_t bits = 0;
  for (const char byte : bytes.substr(0, sizeof bits))
    bits = bits << 8 | static_cast<uint8_t>(byte);
  const auto value = std::bit_cast<float>(bits);
  return std::isfinite(value) ? value : 0;
}

}  // namespace

std::optional<Vitals> ReadVitals(const Chunk& chunk, const Record& event) {
  const std::optional<Stretch> stretch = StretchOf(chunk, event);
  if (!stretch) return std::nullopt;
  Vitals vitals{stretch->start_ns, stretch->end_ns};
  for (const VitalSign& sign : kVitalSigns) {
    const size_t index = event.IndexOf(sign.name);
    if (event.Has(index) && event[index] <= kLatestTime)
      vitals.*sign.value = static_cast<int64_t>(event[index]);
  }
  return vitals;
}

std::optional<Episode> ReadEpisode(const Chunk& chunk, const Record& event, EpisodeKind kind) {
  const std::optional<Stretch> stretch = StretchOf(chunk, event);
  if (!stretch) return std::nullopt;
  return Episode{.kind = kind,
                 .end_ns = stretch->end_ns,
                 .length_ns = stretch->end_ns - stretch->start_ns,
                 .condition = event.Text("condition")};
}

Neighbour ReadNeighbour(const Chunk& chunk, const Record& event) {
  const auto small = [&](absl::string_view field) {
    return static_cast<uint32_t>(event.Number(field));
  };
  const uint64_t born_ms =
      std::min<uint64_t>(event.Number("processStartTime"), kLatestTime / kMillisecond);
  return {.time_ns = std::clamp<int64_t>(chunk.TimeOf(event.Number("startTime")), 0, kLatestTime),
          .born_ns = static_cast<int64_t>(born_ms) * kMillisecond,
          .name = event.Text("name"),
          .command_line = event.Text("cmdLine"),
          .pid = small("pid"),
          .parent = small("ppid"),
          .uid = small("uid"),
          .state = static_cast<char>(event.Number("state")),
          .threads = small("threads"),
          .user_seconds = FloatOf(event, "cpuUser"),
          .system_seconds = FloatOf(event, "cpuSystem"),
          .cores = FloatOf(event, "cpuPercent"),
          .virtual_bytes = event.Number("vmSize"),
          .resident_bytes = event.Number("vmRss"),
          .anonymous_bytes = event.Number("rssAnon"),
          .file_bytes = event.Number("rssFiles"),
          .shared_bytes = event.Number("rssShmem"),
          .minor_faults = event.Number("minorFaults"),
          .major_faults = event.Number("majorFaults"),
          .read_bytes = event.Number("ioRead"),
          .written_bytes = event.Number("ioWrite")};
}

}  // namespace prof::jfr_in
