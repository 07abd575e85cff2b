// When a window ends, for `loop=` and `timeout=`. Lengths run on the monotonic clock, so that steps
// of the wall clock do not disturb them. Context: never in a signal handler.
#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <optional>

#include "control/config.h"

namespace prof {

// One moment on both clocks.
struct Moment {
  static Moment Now() { return {MonotonicNanos(), EpochNanos()}; }

  int64_t monotonic_ns;
  int64_t epoch_ns;
};

class Schedule {
 public:
  // With no deadline it is never due.
  Schedule(std::optional<Deadline> deadline, absl::TimeZone zone, Moment start);

  int64_t next_ns() const { return next_ns_; }

  // True once for each deadline, or run of missed ones, that has passed.
  bool TakeIfDue(Moment now);

 private:
  int64_t NextTimeOfDay(Moment now, int64_t at_least_ns) const;

  std::optional<Deadline> deadline_;
  absl::TimeZone zone_;
  int64_t next_ns_ = INT64_MAX;
};

}  // namespace prof
