// How many of the CPU samples that fell due since a thread was last seen belong in a window.
// Context: safe in a signal handler.
#pragma once

#include <algorithm>
#include <cstdint>

namespace prof {

struct CpuShare {
  // Those that cannot have been used outside.
  uint32_t Certain() const noexcept {
    const int64_t outside = (std::max<int64_t>(shut_ns, 0) + interval_ns - 1) / interval_ns;
    return static_cast<uint32_t>(std::max<int64_t>(count - outside, 0));
  }

  // For a signal inside a window. One that is on time stands for all since the last, however short
  // the window: what it takes from before the start, the next one gives up after the end.
  uint32_t ForSignal(int64_t tick_ns) const noexcept {
    return count <= Usual(tick_ns) ? count : std::max(Certain(), Usual(tick_ns) - 1);
  }

  // The most that a signal claims if it is on time.
  uint32_t Usual(int64_t tick_ns) const noexcept {
    return static_cast<uint32_t>((tick_ns + interval_ns - 1) / interval_ns + 1);
  }

  uint32_t count;
  int64_t interval_ns;
  int64_t shut_ns;  // The time outside windows meanwhile.
};

}  // namespace prof
