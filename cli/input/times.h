// Moments and spans of time, as users write and read them.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>
#include <absl/time/time.h>

#include <cstdint>
#include <string>

#include "base/status.h"

namespace prof {

// Since the epoch; the end is not part of it.
struct TimeRange {
  int64_t start_ns = INT64_MIN;
  int64_t end_ns = INT64_MAX;

  bool is_everything() const { return start_ns == INT64_MIN && end_ns == INT64_MAX; }
  // Grows to hold `other`. A range of everything counts as one that is not yet known.
  void Widen(const TimeRange& other);
};

// A time of day is the latest such time in `covered`, or else the nearest to it. "-10m" counts back
// from its end, and "+10m" on from its start. An error gives the cause and the valid forms.
StatusOr<int64_t> ParseMoment(absl::string_view text, const TimeRange& covered,
                              absl::TimeZone zone);

// Either text may be empty. A time of day in `to` is the first such time after `from`.
StatusOr<TimeRange> ParseTimeRange(absl::string_view from, absl::string_view to,
                                   const TimeRange& covered, absl::TimeZone zone);

// "2026-03-01 14:05:00 to 14:15:00 CET"
std::string DescribeTimeRange(const TimeRange& range, absl::TimeZone zone);

}  // namespace prof
