// Says how much each of wall's numbered samples counts, where only windows do. A look inside a
// window stands for the time in windows since the last such look, and one outside for nothing.
// Context: allocates; never in a signal handler. Threads: one.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/clock.h"
#include "engines/window/window_gate.h"

namespace prof {

class WindowedSamples {
 public:
  WindowedSamples(const WindowGate& gate, int64_t interval_ns)
      : gate_(gate), interval_ns_(interval_ns) {}

  // Whether to look now, for the samples up to `due`.
  bool Look(int64_t due) {
    if (!gate_.is_enforced()) return true;
    if (!gate_.TakesSamples()) return false;
    const int64_t total = (gate_.OpenNanos(MonotonicNanos()) + interval_ns_ / 2) / interval_ns_;
    if (due > looks_.back().number && total > looks_.back().total) looks_.push_back({due, total});
    return true;
  }

  // The intervals that the samples after `from` and up to `to` stand for.
  int64_t Between(int64_t from, int64_t to) const {
    return gate_.is_enforced() ? LastBy(to).total - LastBy(from).total : to - from;
  }
  // The last one up to there that counts.
  int64_t LastThatCounts(int64_t number) const {
    return gate_.is_enforced() ? LastBy(number).number : number;
  }

  // Once all so far are paid for.
  void Forget() { looks_.erase(looks_.begin(), looks_.end() - 1); }

 private:
  struct Taken {
    int64_t number;
    int64_t total;  // Of intervals, with all before it.
  };

  const Taken& LastBy(int64_t number) const {
    const auto is_by_then = [&](const Taken& look) { return look.number <= number; };
    return *(std::partition_point(looks_.begin() + 1, looks_.end(), is_by_then) - 1);
  }

  const WindowGate& gate_;
  const int64_t interval_ns_;
  std::vector<Taken> looks_{{0, 0}};
};

}  // namespace prof
