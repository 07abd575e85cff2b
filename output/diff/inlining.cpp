#include "output/diff/inlining.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "base/hash_map.h"

namespace prof {
namespace {

constexpr size_t kDeepestInlining = 4;
constexpr FunctionId kItself = UINT32_MAX;

using Call = std::pair<FunctionId, FunctionId>;  // A caller, and a callee or kItself.
using Calls = HashSet<Call>;

// With those that inlining could make direct.
BothSides<Calls> NearCalls(const Table& table, std::span<const Traits> traits) {
  BothSides<Calls> calls;
  for (const Table::Row& row : table.rows) {
    for (size_t i = 0; i < row.stack.size(); ++i) {
      if (!traits[row.stack[i]].may_be_inlined) continue;
      for (size_t up = i + 1; up < std::min(row.stack.size(), i + 1 + kDeepestInlining); ++up) {
        (row.is_after ? calls.after : calls.before).insert({row.stack[up], row.stack[i]});
      }
    }
  }
  return calls;
}

// Visits the calls that a stack has without the frames that the other side lacks, root first, each
// with the places of the frames that it skips.
template <typename Visit>
void ForEachSharedCall(const Table::Row& row, const BothSides<Calls>& calls,
                       std::span<const Traits> traits, Visit visit) {
  const Calls& other = row.is_after ? calls.before : calls.after;
  std::vector<size_t> skipped;
  FunctionId caller = row.stack.back();
  for (size_t i = row.stack.size() - 1; i-- > 0;) {
    const FunctionId callee = row.stack[i];
    if (traits[callee].may_be_inlined && !other.contains({caller, callee})) {
      skipped.push_back(i);
    } else {
      visit(Call{std::exchange(caller, callee), callee}, skipped);
      skipped.clear();
    }
  }
  visit(Call{caller, kItself}, skipped);
}

struct Suspect {
  Measure measure;
  std::set<Call> places;  // Where its time would be, had it been inlined.
};

}  // namespace

void UndoInlining(Table& table, std::span<const Traits> traits, double factor) {
  const BothSides<Calls> calls = NearCalls(table, traits);
  if (calls.before.empty() && calls.after.empty()) return;

  HashMap<Call, Measure> shared;
  std::map<std::pair<FunctionId, bool>, Suspect> suspects;  // With its side.
  for (const Table::Row& row : table.rows) {
    ForEachSharedCall(row, calls, traits, [&](Call call, std::span<const size_t> skipped) {
      shared[call] += row.measure;
      for (const size_t i : skipped) {
        Suspect& suspect = suspects[{row.stack[i], row.is_after}];
        suspect.measure += row.measure;
        suspect.places.insert(call);
      }
    });
  }

  std::erase_if(suspects, [&](const auto& entry) {
    const auto& [key, suspect] = entry;
    Measure places;
    for (const Call& call : suspect.places) places += shared[call];
    const Measure others = places - suspect.measure;
    const double half = std::abs(suspect.measure.Excess(factor)) / 2;
    const double made_up = others.Excess(factor) * (key.second ? -1 : 1);
    const double room = key.second ? others.value.before * factor : others.value.after;
    const double noise =
        std::sqrt(others.variance.after + factor * factor * others.variance.before);
    return room < half || made_up + 2 * noise < half;
  });

  for (Table::Row& row : table.rows) {
    std::vector<FunctionId> kept = row.stack;
    ForEachSharedCall(row, calls, traits, [&](Call, std::span<const size_t> skipped) {
      for (const size_t i : skipped) {
        if (suspects.contains({row.stack[i], row.is_after})) kept[i] = kItself;
      }
    });
    std::erase(kept, kItself);
    row.stack = std::move(kept);
  }
}

}  // namespace prof
