// The kinds of event that a profile can hold, and the reasons for losing one.
// Context: safe in a signal handler.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace prof {

enum class EventKind : uint8_t { kCpu };

enum class WeightUnit : uint8_t { kNanoseconds, kBytes };

struct EventSpec {
  const char* name;
  WeightUnit unit;
};

// Indexed by EventKind.
inline constexpr std::array kEventSpecs = {
    EventSpec{"cpu", WeightUnit::kNanoseconds},
};
inline constexpr size_t kEventKindCount = kEventSpecs.size();

constexpr const EventSpec& SpecOf(EventKind kind) { return kEventSpecs[static_cast<size_t>(kind)]; }

// What became of one kind's samples. taken = written + dropped, always.
struct Tally {
  uint64_t taken = 0;
  uint64_t dropped = 0;         // No buffer had room.
  uint64_t dropped_weight = 0;  // What the dropped samples stood for.
  uint64_t broken = 0;          // Written, with a stack that ends in [broken: reason].
  uint64_t overflowed = 0;      // Written as [overflow], because memory was at its limit.

  Tally& operator+=(const Tally& other) noexcept {
    taken += other.taken;
    dropped += other.dropped;
    dropped_weight += other.dropped_weight;
    broken += other.broken;
    overflowed += other.overflowed;
    return *this;
  }
};

// Indexed by EventKind.
using Tallies = std::array<Tally, kEventKindCount>;

}  // namespace prof
