#include "agent/budget.h"

#include <algorithm>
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

// In reviews.
constexpr int64_t kSoonAfter = 4;
constexpr int64_t kLeastPatience = 4;
constexpr int64_t kMostPatience = 256;

}  // namespace

void Budget::Review(Spending spending, const Slowdowns& most) {
  ++reviews_;
  const Slowdowns before = slowdowns_;
  const bool is_over = spending.total > share_;
  helpless_reviews_ = is_over && !Lower(spending, most) ? helpless_reviews_ + 1 : 0;
  Restore(spending, is_over ? 0 : share_ * kRoomWhenRestoring);
  Remember(before);
}

void Budget::Remember(const Slowdowns& before) {
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    History& history = histories_[kind];
    if (slowdowns_[kind] < before[kind]) history.restored_at = reviews_;
    if (slowdowns_[kind] <= before[kind]) continue;
    const bool has_relapsed = reviews_ - history.restored_at <= kSoonAfter;
    history.patience =
        has_relapsed ? std::clamp(history.patience * 4, kLeastPatience, kMostPatience) : 0;
    history.held_until = reviews_ + history.patience;
    history.restored_at = History().restored_at;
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

// An engine that costs next to nothing needs no room, and is not held down for another's cost.
void Budget::Restore(Spending& spending, double room) {
  const Slowdowns before = slowdowns_;
  const auto price_of = [&](size_t kind) {
    return spending.by_engine[kind] + (slowdowns_[kind] == 2 ? spending.surcharges[kind] : 0);
  };
  while (true) {
    std::optional<size_t> cheapest;
    for (size_t kind = 0; kind < kEventKindCount; ++kind) {
      if (slowdowns_[kind] == 1 || slowdowns_[kind] * kMostRestoring <= before[kind]) continue;
      const bool fits =
          spending.total + price_of(kind) <= room && reviews_ >= histories_[kind].held_until;
      if (!fits && price_of(kind) >= share_ * kNegligible / 4) continue;
      if (!cheapest || price_of(kind) < price_of(*cheapest)) cheapest = kind;
    }
    if (!cheapest) return;
    const double price = price_of(*cheapest);
    slowdowns_[*cheapest] /= 2;
    spending.total += price;
    spending.by_engine[*cheapest] += price;
  }
}

}  // namespace prof
