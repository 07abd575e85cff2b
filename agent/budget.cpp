#include "agent/budget.h"

#include <optional>

namespace prof {
namespace {

// Parts of the budget. The gaps between them keep a steady load at steady rates.
constexpr double kAimWhenLowering = 0.8;
constexpr double kRoomWhenRestoring = 0.7;
constexpr double kNegligible = 0.05;

// In one review. A cost may be a passing one, and a low one may be luck with few samples.
constexpr uint64_t kMostLowering = 64;
constexpr uint64_t kMostRestoring = 8;

}  // namespace

void Budget::Review(Spending spending, const Slowdowns& most) {
  const bool is_over = spending.total > share_;
  if (!is_over) Restore(spending);
  helpless_reviews_ = is_over && !Lower(spending, most) ? helpless_reviews_ + 1 : 0;
  // An engine whose storm has passed is not held down for another's cost.
  for (size_t kind = 0; is_over && kind < kEventKindCount; ++kind) {
    if (slowdowns_[kind] > 1 && spending.by_engine[kind] < share_ * kNegligible / 4)
      slowdowns_[kind] /= 2;
  }
}

bool Budget::Lower(Spending& spending, const Slowdowns& most) {
  const Slowdowns before = slowdowns_;
  while (spending.total > share_ * kAimWhenLowering) {
    std::optional<size_t> costliest;
    for (size_t kind = 0; kind < kEventKindCount; ++kind) {
      const double cost = spending.by_engine[kind];
      if (slowdowns_[kind] >= most[kind] || cost <= share_ * kNegligible) continue;
      if (!costliest || cost > spending.by_engine[*costliest]) costliest = kind;
    }
    // The others need not pay for what it may give up at the next review.
    if (!costliest || slowdowns_[*costliest] >= before[*costliest] * kMostLowering) break;
    slowdowns_[*costliest] *= 2;
    spending.total -= spending.by_engine[*costliest] /= 2;
  }
  return slowdowns_ != before;
}

void Budget::Restore(Spending& spending) {
  const Slowdowns before = slowdowns_;
  while (true) {
    std::optional<size_t> cheapest;
    for (size_t kind = 0; kind < kEventKindCount; ++kind) {
      if (slowdowns_[kind] == 1 || slowdowns_[kind] * kMostRestoring <= before[kind]) continue;
      if (!cheapest || spending.by_engine[kind] < spending.by_engine[*cheapest]) cheapest = kind;
    }
    if (!cheapest) return;
    double& cost = spending.by_engine[*cheapest];
    const bool has_room = spending.total + cost <= share_ * kRoomWhenRestoring;
    if (!has_room && cost >= share_ * kNegligible / 4) return;
    slowdowns_[*cheapest] /= 2;
    spending.total += cost;
    cost *= 2;
  }
}

}  // namespace prof
