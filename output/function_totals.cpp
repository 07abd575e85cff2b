#include "output/function_totals.h"

#include <algorithm>
#include <tuple>

#include "base/hash_map.h"
#include "base/units.h"
#include "output/spelled_stacks.h"

namespace prof {
namespace {

void AddTo(FunctionTotals::Amount& amount, const SpelledStack& stack) {
  amount.count += stack.count;
  amount.weight += stack.weight;
}

auto SizeOf(const FunctionTotals::Row& row) {
  return std::tie(row.self.weight, row.self.count, row.total.weight, row.total.count);
}

}  // namespace

FunctionTotals TotalsByFunction(const Profile& profile, const TextStyle& style) {
  struct Seen {
    size_t row;
    size_t last_stack;
  };
  FunctionTotals totals;
  HashMap<std::string, Seen> seen;
  std::string name;
  size_t stacks = 0;
  ForEachSpelledStack(profile, style, [&](const SpelledStack& stack) {
    ++stacks;
    size_t row = 0;
    for (const absl::string_view frame : stack.frames.subspan(stack.starts_with_thread ? 1 : 0)) {
      name.assign(frame.data(), frame.size());
      const auto [entry, is_new] = seen.try_emplace(name, Seen{totals.rows.size(), 0});
      if (is_new) totals.rows.push_back({.name = name});
      row = entry->second.row;
      if (std::exchange(entry.value().last_stack, stacks) != stacks) {
        AddTo(totals.rows[row].total, stack);
      }
    }
    AddTo(totals.rows[row].self, stack);
    AddTo(totals.all, stack);
  });
  std::sort(totals.rows.begin(), totals.rows.end(), [](const auto& left, const auto& right) {
    return SizeOf(left) != SizeOf(right) ? SizeOf(left) > SizeOf(right) : left.name < right.name;
  });
  return totals;
}

std::string ReadableWeight(EventKind kind, double weight) {
  if (SpecOf(kind).unit == WeightUnit::kEvents) return ReadableCount(weight);
  return SpecOf(kind).unit == WeightUnit::kBytes ? ReadableSize(weight) : ReadableDuration(weight);
}

}  // namespace prof
