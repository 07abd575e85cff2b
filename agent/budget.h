// Decides how far to lower each engine's rate, so that the profiler's cost stays within a share.
// Context: never in a signal handler. Threads: one at a time.
//
// The costliest engine gives way first. One that costs next to nothing is left alone, since the
// rest may be a cost that no rate changes. A rate that proves too costly just after it has been
// restored stays low for longer each time, while its engine is busy.
#pragma once

#include <array>
#include <cstdint>

#include "profile/event.h"

namespace prof {

using Slowdowns = std::array<uint32_t, kEventKindCount>;  // By the engine's kind; powers of two.

class Budget {
 public:
  // Over the time since the last review, each as a share of the same basis as the budget.
  struct Spending {
    double total = 0;
    std::array<double, kEventKindCount> by_engine{};  // The parts that grow with the rates.
    // What a lowered engine would cost besides, at its full rate alone.
    std::array<double, kEventKindCount> surcharges{};
  };

  explicit Budget(double share) : share_(share) { slowdowns_.fill(1); }

  void Review(Spending spending, const Slowdowns& most);

  const Slowdowns& slowdowns() const { return slowdowns_; }
  // For how many reviews in a row the cost has been too high, with no rate left to lower.
  int helpless_reviews() const { return helpless_reviews_; }

 private:
  // False if there was nothing to lower.
  bool Lower(Spending& spending, const Slowdowns& most);
  void Restore(Spending& spending, double room);
  void Remember(const Slowdowns& before);

  const double share_;
  Slowdowns slowdowns_;
  int helpless_reviews_ = 0;
  // By engine, in reviews.
  struct History {
    int64_t restored_at = INT64_MIN / 2;
    int64_t held_until = 0;
    int64_t patience = 0;
  };
  std::array<History, kEventKindCount> histories_;
  int64_t reviews_ = 0;
};

}  // namespace prof
