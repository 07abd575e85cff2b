// When wall samples are due: once in each interval, at a random point, so that no periodic program
// can keep in step with them. Context: safe anywhere.
#pragma once

#include <cstdint>

#include "base/random.h"

namespace prof {

class SampleTimes {
 public:
  SampleTimes(int64_t start_ns, int64_t interval_ns, uint64_t seed)
      : start_ns_(start_ns), interval_ns_(interval_ns), seed_(seed) {}

  // Samples are numbered from 1.
  int64_t TimeOf(int64_t number) const {
    const uint64_t offset = Random(seed_ + number).Next() % static_cast<uint64_t>(interval_ns_);
    return start_ns_ + (number - 1) * interval_ns_ + static_cast<int64_t>(offset);
  }

  // The number of the last one that is due by then, or 0.
  int64_t DueBy(int64_t now_ns) const {
    if (now_ns < start_ns_) return 0;
    const int64_t current = (now_ns - start_ns_) / interval_ns_ + 1;
    return now_ns >= TimeOf(current) ? current : current - 1;
  }

 private:
  int64_t start_ns_;
  int64_t interval_ns_;
  uint64_t seed_;
};

}  // namespace prof
