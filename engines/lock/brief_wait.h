// While a budget has raised the threshold, a thread that keeps waiting briefly only times its
// waits: they are neither entered in a table nor given a holder. A long one among them still counts
// in full. Context: safe in a hook. Threads: any.
#pragma once

#include <cstdint>
#include <optional>

namespace prof {

// 0 if the event is left out. For a uniform `draw` the expected result is `length_ns`.
inline int64_t SampledWeight(int64_t length_ns, int64_t threshold_ns, double draw) noexcept {
  if (length_ns >= threshold_ns) return length_ns;
  return draw * static_cast<double>(threshold_ns) < static_cast<double>(length_ns) ? threshold_ns
                                                                                   : 0;
}

// Tells the calling thread's habits from each wait that is followed in full.
void NoteWait(int64_t end_ns, int64_t length_ns) noexcept;

struct BriefWait {
  struct Outcome {
    int64_t length_ns;
    int64_t weight;  // 0 if it is left out.
  };

  // Nothing if the wait is worth following, as any is with a `raised_threshold_ns` of 0.
  static std::optional<BriefWait> Begin(int64_t raised_threshold_ns) noexcept;
  Outcome End() const noexcept;

  int64_t start_ns;
  int64_t threshold_ns;
};

}  // namespace prof
