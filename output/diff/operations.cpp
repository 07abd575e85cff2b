#include "output/diff/operations.h"

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/text.h"
#include "output/diff/stable_names.h"
#include "output/frame_spelling.h"

namespace prof {
namespace {

using Operation = Operations::Operation;

constexpr double kFewSpans = 20;
// Operations are not independent of each other, so a change must be large as well as unlikely.
constexpr double kLeastFactor = 1.2;
constexpr double kSigmas = 4;
constexpr double kMostOfChange = 0.6;

struct Estimate {
  double mean = 0;
  double variance = 0;
};

Estimate LengthOf(const Operation& one) {
  const double mean = one.time_ns / one.count.sum;
  const double spread = one.squares_by_length_squared - 2 * mean * one.squares_by_length +
                        mean * mean * one.count.squares;
  return {mean, std::max(spread, 0.0) / (one.count.sum * one.count.sum)};
}

Estimate CostOf(const Operation& one, const Operations::Cost& cost) {
  const double mean = cost.total.sum / one.count.sum;
  // Only the spans that stand for several make the count uncertain.
  const double count_variance = one.count.squares - one.count.sum;
  return {mean,
          (cost.total.squares + mean * mean * count_variance) / (one.count.sum * one.count.sum)};
}

bool HasChanged(Estimate before, Estimate after) {
  return std::max(before.mean, after.mean) > kLeastFactor * std::min(before.mean, after.mean) &&
         std::abs(after.mean - before.mean) > kSigmas * std::sqrt(before.variance + after.variance);
}

// The innermost of the program's own functions that has most of the change.
std::string Culprit(BothSides<const Operation*> sides, BothSides<const Operations::Cost*> costs,
                    double change, const Definitions& all, const TextStyle& style) {
  struct Share {
    double of_change = 0;
    size_t depth = 0;
  };
  std::map<FunctionId, Share> shares;
  const auto add = [&](const Operations::Cost& cost, double scale) {
    for (const auto& [stack, weight] : cost.by_stack) {
      const std::span<const FunctionId> functions = all.stacks[stack];
      HashSet<FunctionId> counted;
      for (size_t i = 0; i < functions.size(); ++i) {
        if (IsRuntime(all.functions[functions[i]]) || !counted.insert(functions[i]).second)
          continue;
        Share& share = shares[functions[i]];
        share.of_change += weight * scale / change;
        share.depth = std::max(share.depth, functions.size() - i);
      }
    }
  };
  add(*costs.before, -1 / sides.before->count.sum);
  add(*costs.after, 1 / sides.after->count.sum);
  std::erase_if(shares, [](const auto& entry) { return entry.second.of_change < kMostOfChange; });
  const auto innermost =
      std::ranges::max_element(shares, {}, [](const auto& entry) { return entry.second.depth; });
  return innermost == shares.end() ? "" : SpellFunction(all.functions[innermost->first], style);
}

OperationDiff Compare(BothSides<const Operation*> sides, const Definitions& all,
                      const TextStyle& style) {
  const auto [before, after] = sides;
  const bool has_enough = std::min(before->spans, after->spans) >= kFewSpans;
  OperationDiff diff{
      .length_ns = {LengthOf(*before).mean, LengthOf(*after).mean},
      .length_changed = has_enough && HasChanged(LengthOf(*before), LengthOf(*after))};
  for (const auto& [kind, cost_before] : before->costs) {
    const auto other = after->costs.find(kind);
    if (other == after->costs.end()) continue;
    const BothSides<Estimate> each{CostOf(*before, cost_before), CostOf(*after, other->second)};
    if (each.before.mean + each.after.mean == 0) continue;
    OperationCost& cost =
        diff.costs.emplace_back(OperationCost{kind,
                                              {each.before.mean, each.after.mean},
                                              has_enough && HasChanged(each.before, each.after)});
    if (cost.changed)
      cost.mostly_in = Culprit(sides, {&cost_before, &other->second},
                               each.after.mean - each.before.mean, all, style);
  }
  return diff;
}

}  // namespace

void Operations::Add(const Batch& batch, std::span<const StackId> stacks) {
  if (batch.restarts_ids) of_labels_.clear();
  for (const Labels& labels : batch.added.labels) {
    const auto name = labels.find(kSpanLabel);
    of_labels_.push_back(name != labels.end() ? &by_name_[name->second] : nullptr);
  }
  const auto operation_of = [&](LabelsId labels) {
    return labels < of_labels_.size() ? of_labels_[labels] : nullptr;
  };
  for (const Span& span : batch.spans) {
    Operation* const one = operation_of(span.labels);
    if (one == nullptr || span.length_ns <= 0 || span.weight_ns < span.length_ns) continue;
    const auto length = static_cast<double>(span.length_ns);
    const double count = static_cast<double>(span.weight_ns) / length;
    // An event that is recorded, but has no sample in it, costs nothing.
    for (size_t i = 0; one->spans == 0 && i < batch.source->engines.size(); ++i)
      one->costs[batch.source->engines[i].kind];
    ++one->spans;
    one->count.Add(count);
    one->time_ns += count * length;
    one->squares_by_length += count * count * length;
    one->squares_by_length_squared += count * count * length * length;
  }
  for (const Sample& sample : batch.samples) {
    Operation* const one = operation_of(sample.labels);
    if (one == nullptr || SpecOf(sample.kind).engine != sample.kind) continue;
    Cost& cost = one->costs[sample.kind];
    cost.total.Add(static_cast<double>(sample.weight));
    cost.by_stack[stacks[sample.stack]] += static_cast<double>(sample.weight);
  }
}

std::vector<OperationDiff> CompareOperations(BothSides<const Operations*> sides,
                                             BothSides<DiffCoverage> coverage,
                                             const Definitions& all, const TextStyle& style) {
  const auto rate = [](const Operation& one, const DiffCoverage& side) {
    return side.covered_ns > 0 ? one.count.sum * kSecond / static_cast<double>(side.covered_ns) : 0;
  };
  std::vector<OperationDiff> diffs;
  for (const auto& [name, before] : sides.before->all()) {
    const auto after = sides.after->all().find(name);
    if (before.spans == 0 || after == sides.after->all().end() || after->second.spans == 0)
      continue;
    OperationDiff& diff = diffs.emplace_back(Compare({&before, &after->second}, all, style));
    diff.name = ToPrintable(name);
    diff.per_second = {rate(before, coverage.before), rate(after->second, coverage.after)};
  }
  std::ranges::stable_sort(diffs, std::greater(), [](const OperationDiff& diff) {
    return std::pair(diff.length_changed, std::abs(diff.length_ns.after - diff.length_ns.before) *
                                              diff.per_second.after);
  });
  return diffs;
}

}  // namespace prof
