// A small, fast generator for sampling decisions (SplitMix64). Context: safe in a signal handler.
// Threads: one at a time.
#pragma once

#include <cstdint>

namespace prof {

class Random {
 public:
  constexpr explicit Random(uint64_t seed = 0) noexcept : state_(seed) {}

  uint64_t Next() noexcept {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

  // In [0, 1).
  double Fraction() noexcept { return static_cast<double>(Next() >> 11) * 0x1p-53; }

 private:
  uint64_t state_;
};

}  // namespace prof
