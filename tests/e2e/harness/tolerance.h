// How far a sampled figure may be from the truth: CHECK(measured == WithinPercent(2, truth)).
// Not for signal handlers.
#pragma once

#include <algorithm>
#include <cmath>
#include <ctime>
#include <ostream>

namespace prof {

struct Around {
  double truth;
  double margin;

  friend bool operator==(double value, const Around& around) {
    return std::abs(value - around.truth) <= around.margin;
  }
  friend std::ostream& operator<<(std::ostream& out, const Around& around) {
    return out << around.truth << " +- " << around.margin;
  }
};

// CPU timers fire only on the kernel's tick, so a shorter interval yields no more signals.
inline double SignalGapMs(double interval_ms) {
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return std::max(interval_ms, static_cast<double>(tick.tv_nsec) / 1e6);
}

inline Around WithinPercent(double percent, double truth) { return {truth, truth * percent / 100}; }

// For CPU time in stretches so short that their edges matter: 2%, and at each end of each stretch
// two signals, since a timer's signal can be late by one.
inline Around AboutCpuMs(double truth_ms, int stretches = 1, double interval_ms = 1) {
  return {truth_ms, truth_ms * 0.02 + stretches * 4 * SignalGapMs(interval_ms)};
}

// For a share of `cpu_ms`: four standard errors, which chance exceeds once in 15,000 runs.
inline Around AboutShare(double truth, double cpu_ms, double interval_ms = 1) {
  const double signals = cpu_ms / SignalGapMs(interval_ms);
  return {truth, 4 * std::sqrt(truth * (1 - truth) / signals)};
}

}  // namespace prof
