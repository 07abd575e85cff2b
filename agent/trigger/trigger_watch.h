// Says when the conditions of `trigger` hold. Context: allocates; never in a signal handler.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "control/config.h"
#include "profile/batch.h"

namespace prof {

class TriggerWatch {
 public:
  explicit TriggerWatch(std::vector<Trigger> triggers) : triggers_(std::move(triggers)) {}

  // Gives the batch an episode for each condition that holds in it. Returns the first, or null.
  const Trigger* Mark(Batch& batch);

 private:
  // In thousandths. Nothing until about a second has been measured, however short batches are.
  std::optional<int64_t> TakeCpuLoad(const Batch& batch);

  const std::vector<Trigger> triggers_;
  int64_t measured_ns_ = 0;
  int64_t cpu_ns_ = 0;
  int64_t capacity_ns_ = 0;
};

}  // namespace prof
