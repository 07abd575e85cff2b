#include "output/cost_text.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <vector>

#include "base/units.h"

namespace prof {

std::string Percentage(double share) { return WithDecimals(100 * share, 2) + "%"; }

std::string DescribeCost(const Cost& cost) {
  if (!cost.is_known()) return "";
  const auto add_part = [&](std::string* text, const CostPart& part) {
    absl::StrAppend(text, part.name, " ", Percentage(cost.ShareOf(cost.*part.ns)));
  };
  std::vector<std::string> lowered;
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    if (cost.slowdowns[kind] > 1)
      lowered.push_back(absl::StrCat(kKindSpecs[kind].name, " to 1/", cost.slowdowns[kind]));
  }
  return absl::StrCat(
      Percentage(cost.ShareOf(cost.total_ns())), " (", absl::StrJoin(kCostParts, ", ", add_part),
      ")", lowered.empty() ? "" : "; at most, the budget lowered ", absl::StrJoin(lowered, ", "));
}

}  // namespace prof
