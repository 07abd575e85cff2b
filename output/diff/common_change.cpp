#include "output/diff/common_change.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "output/diff/noise.h"

namespace prof {
namespace {

constexpr double kFewestSamples = 8;
constexpr size_t kPoolsOfSmall = 8;
constexpr size_t kMostProposals = 100;
constexpr double kAlike = 0.05;  // Ratios this close are the same, however many samples say not.
constexpr double kAgrees = 5;    // The largest misfit that does.
constexpr double kDisagrees = 9;
// A simple explanation wins if this much of the profile fits it and not the popular one.
constexpr double kEnoughToAnchor = 0.15;

double CountOf(const Measure& measure) {
  const BothSides<double> counts = EffectiveCounts(measure);
  return counts.before + counts.after;
}

// A function that has swapped one library call for another has not just followed the load.
bool WorksDifferently(const Measure& whole, const std::map<FunctionId, Measure>& by_call) {
  constexpr double kEnoughToTell = 40;
  return CountOf(whole) >= kEnoughToTell && std::ranges::any_of(by_call, [&](const auto& call) {
           const double before = call.second.value.before / whole.value.before;
           const double after = call.second.value.after / whole.value.after;
           return std::max(before, after) > 0.9 && std::min(before, after) < 0.03;
         });
}

// Functions vote with the root of their counts: many that move together outvote one large one.
class Vote {
 public:
  Vote(const Table& table, std::span<const Traits> traits) : table_(table) {
    std::map<FunctionId, Measure> owned;
    std::map<FunctionId, std::map<FunctionId, Measure>> calls;
    for (const Table::Row& row : table.rows) {
      if (row.is_idle) continue;
      const FunctionId owner = OwnerOf(row, traits);
      owned[owner] += row.measure;
      const auto place = std::ranges::find(row.stack, owner);
      const FunctionId call = place == row.stack.begin() ? owner : place[-1];
      // Whether a native function has a frame may be up to the compiler.
      if (!traits[call].may_be_inlined) calls[owner][call] += row.measure;
      total_ += row.measure;
    }
    std::vector<Measure> pools(kPoolsOfSmall);
    size_t next = 0;
    for (const auto& [function, measure] : owned) {
      if (WorksDifferently(measure, calls[function])) continue;
      electorate_ += measure;
      if (CountOf(measure) >= kFewestSamples) {
        voters_.push_back(measure);
      } else {
        pools[next++ % pools.size()] += measure;
      }
    }
    Measure leftover;
    for (const Measure& pool : pools) {
      leftover += pool;
      if (CountOf(leftover) >= kFewestSamples) voters_.push_back(std::exchange(leftover, {}));
    }
    std::erase_if(voters_, [](const Measure& m) { return m.value.before * m.value.after == 0; });
    std::stable_sort(voters_.begin(), voters_.end(),
                     [](const Measure& a, const Measure& b) { return CountOf(a) > CountOf(b); });
  }

  // The most popular factor that more than one function bears out; 1 if there is none.
  CommonChange Winner() const {
    CommonChange winner;
    // A sliver of the profile cannot speak for the load.
    if (ShareOf(electorate_) < kEnoughToAnchor) return winner;
    double most = Support(1);
    for (size_t i = 0; i < std::min(voters_.size(), kMostProposals); ++i) {
      const CommonChange change = Refit(Refit(RatioOf(voters_[i])).factor);
      const double support = Support(change.factor);
      if (support > most && IsSeconded(change.factor)) {
        most = support;
        winner = change;
      }
    }
    return winner;
  }

  bool Anchors(double simple, double popular) const {
    Measure loyal;
    for (const Measure& voter : voters_) {
      if (Misfit(voter, simple) < kAgrees && Misfit(voter, popular) > kDisagrees) loyal += voter;
    }
    return ShareOf(loyal) >= kEnoughToAnchor;
  }

  CommonChange Refit(double factor) const {
    const Measure agreeing = Agreeing(factor, 0);
    const BothSides<double> counts = EffectiveCounts(agreeing);
    if (counts.before == 0) return {.factor = factor};
    return {RatioOf(agreeing), 1 / counts.before + 1 / counts.after};
  }

 private:
  static double RatioOf(const Measure& m) { return m.value.after / m.value.before; }

  // On the side where it is larger.
  double ShareOf(const Measure& part) const {
    return std::max(part.value.before / total_.value.before, part.value.after / total_.value.after);
  }

  double Misfit(const Measure& voter, double factor) const {
    return std::min(Deviance(table_, voter, factor),
                    std::pow(std::log(RatioOf(voter) / factor) / kAlike, 2));
  }

  double Support(double factor) const {
    double support = 0;
    for (const Measure& voter : voters_) {
      support += std::sqrt(CountOf(voter)) * std::exp(-Misfit(voter, factor) / kAgrees);
    }
    return support;
  }

  Measure Agreeing(double factor, size_t skipped) const {
    Measure sum;
    size_t seen = 0;
    for (const Measure& voter : voters_) {
      if (Misfit(voter, factor) < kAgrees && seen++ >= skipped) sum += voter;
    }
    return sum;
  }

  bool IsSeconded(double factor) const {
    const Measure others = Agreeing(factor, 1);
    return Deviance(table_, others, 1) > Deviance(table_, others, factor) + 2;
  }

  const Table& table_;
  Measure total_;
  Measure electorate_;
  std::vector<Measure> voters_;  // The largest first.
};

}  // namespace

FunctionId OwnerOf(const Table::Row& row, std::span<const Traits> traits) {
  const auto own = std::find_if(row.stack.begin(), row.stack.end(),
                                [&](FunctionId function) { return !traits[function].is_runtime; });
  return own != row.stack.end() ? *own : row.stack.front();
}

CommonChange FindCommonChange(const Table& table, std::span<const Traits> traits) {
  const auto& [before, after] = table.total.value;
  if (before == 0 || after == 0) return {};
  const bool is_zero_sum = std::abs(std::log(after / before)) < kAlike;

  const Vote vote(table, traits);
  CommonChange change = vote.Winner();
  if (is_zero_sum && vote.Anchors(table.same_work_factor, change.factor)) {
    change = vote.Refit(table.same_work_factor);
  } else if (vote.Anchors(1, change.factor)) {
    change = {};
  }
  change.is_zero_sum = is_zero_sum;
  return change;
}

}  // namespace prof
