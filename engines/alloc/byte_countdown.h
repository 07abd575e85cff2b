// Chooses allocations to sample, as if every byte had the same small chance: the gaps between
// sampled bytes are exponential, so no pattern of sizes can fall in step with them.
// Context: safe in a hook. Threads: one at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "base/random.h"

namespace prof {

inline uint64_t LoweredInterval(uint64_t interval, uint32_t slowdown) noexcept {
  return slowdown == 1 ? interval : std::max<uint64_t>(interval, 1) * slowdown;
}

// `interval` is the mean gap in bytes; 1 samples every allocation.
class ByteCountdown {
 public:
  void Start(uint64_t interval, uint64_t seed) noexcept {
    random_ = Random(seed);
    Rewind(interval);
  }
  void Suspend() noexcept { left_ = UINT64_MAX; }

  // Counts an allocation, unless it is due for a sample: then call Rewind().
  bool Passes(uint64_t size) noexcept {
    if (size >= left_) return false;
    left_ -= size;
    return true;
  }

  void Rewind(uint64_t interval) noexcept {
    const double gap = -std::log(1 - random_.Fraction()) * static_cast<double>(interval);
    left_ = interval <= 1 ? 0 : static_cast<uint64_t>(std::min(gap, 0x1p62)) + 1;
  }

  // The bytes that a sample stands for: its size, divided by its chance of being chosen.
  uint64_t Weigh(uint64_t size, uint64_t interval) noexcept {
    if (interval <= 1 || size == 0) return size;
    const auto bytes = static_cast<double>(size);
    const double chance = -std::expm1(-bytes / static_cast<double>(interval));
    // Rounding at random keeps small weights unbiased.
    return static_cast<uint64_t>(bytes / chance + random_.Fraction());
  }

 private:
  uint64_t left_ = 0;
  Random random_;
};

}  // namespace prof
