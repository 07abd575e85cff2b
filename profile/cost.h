// What the profiler cost its host over some time, and how far a budget lowered its rates.
// Context: safe in a signal handler.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "profile/event.h"

namespace prof {

// All zero if it is not known.
struct Cost {
  // CPU time.
  uint64_t handlers_ns = 0;
  uint64_t kernel_ns = 0;  // For our signals and perf events.
  uint64_t hooks_ns = 0;
  uint64_t threads_ns = 0;
  // What that is a share of: the process's CPU time, or the elapsed time where that was more.
  // Beside an idle process any cost would look large.
  uint64_t basis_ns = 0;
  // By the engine's kind, the most by which its rate was divided; 0 if it never was.
  std::array<uint32_t, kEventKindCount> slowdowns{};

  bool is_known() const noexcept { return basis_ns != 0; }
  uint64_t total_ns() const noexcept { return handlers_ns + kernel_ns + hooks_ns + threads_ns; }
  double ShareOf(uint64_t part_ns) const noexcept {
    return is_known() ? static_cast<double>(part_ns) / static_cast<double>(basis_ns) : 0;
  }
  uint32_t SlowdownOf(EventKind kind) const noexcept {
    return std::max(slowdowns[static_cast<size_t>(SpecOf(kind).engine)], 1U);
  }

  Cost& operator+=(const Cost& other) noexcept {
    handlers_ns += other.handlers_ns;
    kernel_ns += other.kernel_ns;
    hooks_ns += other.hooks_ns;
    threads_ns += other.threads_ns;
    basis_ns += other.basis_ns;
    for (size_t kind = 0; kind < kEventKindCount; ++kind)
      slowdowns[kind] = std::max(slowdowns[kind], other.slowdowns[kind]);
    return *this;
  }
  friend bool operator==(const Cost&, const Cost&) = default;
};

struct CostPart {
  const char* name;  // Stored in files.
  uint64_t Cost::* ns;
};
inline constexpr std::array kCostParts = {
    CostPart{"handlers", &Cost::handlers_ns}, CostPart{"kernel", &Cost::kernel_ns},
    CostPart{"hooks", &Cost::hooks_ns}, CostPart{"threads", &Cost::threads_ns}};

}  // namespace prof
