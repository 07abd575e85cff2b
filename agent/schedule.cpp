#include "agent/schedule.h"

#include <algorithm>

namespace prof {

Schedule::Schedule(std::optional<Deadline> deadline, absl::TimeZone zone, Moment start)
    : deadline_(deadline), zone_(zone) {
  if (!deadline_) return;
  next_ns_ = deadline_->is_time_of_day
                 ? NextTimeOfDay(start, 0)
                 : start.monotonic_ns + std::min(deadline_->nanos, INT64_MAX - start.monotonic_ns);
}

bool Schedule::TakeIfDue(Moment now) {
  if (now.monotonic_ns < next_ns_) return false;
  if (deadline_->is_time_of_day) {
    // The wall clock may have fallen behind, and today's time must not come twice.
    next_ns_ = NextTimeOfDay(now, 3600 * kSecond);
  } else {
    next_ns_ += ((now.monotonic_ns - next_ns_) / deadline_->nanos + 1) * deadline_->nanos;
  }
  return true;
}

int64_t Schedule::NextTimeOfDay(Moment now, int64_t at_least_ns) const {
  for (absl::CivilDay day = absl::ToCivilDay(absl::FromUnixNanos(now.epoch_ns), zone_);; ++day) {
    const absl::CivilSecond local = absl::CivilSecond(day) + deadline_->nanos / kSecond;
    const int64_t wait = absl::ToUnixNanos(absl::FromCivil(local, zone_)) - now.epoch_ns;
    if (wait > at_least_ns) return now.monotonic_ns + wait;
  }
}

}  // namespace prof
