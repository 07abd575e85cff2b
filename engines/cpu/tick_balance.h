// Notices when ticks pass over short threads more often than chance allows. On a saturated machine
// a new thread tends to start just after one tick, and to end before the next.
// Context: safe anywhere. Threads: one at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace prof {

class TickBalance {
 public:
  TickBalance(int64_t interval_ns, int64_t tick_ns) noexcept
      : interval_ns_(static_cast<double>(interval_ns)), tick_ns_(static_cast<double>(tick_ns)) {}

  // For each thread as it ends. Returns the samples that have gone missing, once that is certain.
  uint32_t Add(int64_t life_ns, uint64_t samples, uint32_t slowdown = 1) noexcept {
    constexpr double kSigmas = 3;
    const double step_ns = std::max(interval_ns_ * slowdown, tick_ns_);
    const auto life = static_cast<double>(life_ns);
    missing_ns_ += life - static_cast<double>(samples) * interval_ns_;
    variance_ += std::min(life, step_ns) * step_ns;
    if (std::abs(missing_ns_) < kSigmas * std::sqrt(variance_) + step_ns) return 0;
    const double owed = std::clamp(missing_ns_ / interval_ns_, 0.0, double{UINT32_MAX});
    missing_ns_ = variance_ = 0;
    return static_cast<uint32_t>(owed);
  }

 private:
  const double interval_ns_;
  const double tick_ns_;
  double missing_ns_ = 0;
  double variance_ = 0;
};

}  // namespace prof
