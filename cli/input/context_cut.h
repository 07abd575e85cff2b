// Cuts a batch's vital signs, episodes and neighbours down to a range of time.
// Context: allocates; never in a signal handler.
#pragma once

#include "cli/input/times.h"
#include "profile/batch.h"

namespace prof {

// What lies across an end of the range keeps the part inside, so ranges that adjoin add up.
void CutContext(Batch& batch, const TimeRange& range);

inline bool HasContext(const Batch& batch) {
  return !batch.vitals.empty() || !batch.episodes.empty() || !batch.neighbours.empty();
}

}  // namespace prof
