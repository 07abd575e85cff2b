#include "control/trace_options.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/method_pattern.h"
#include "base/units.h"
#include "control/option_values.h"

namespace prof {

Applied AddTracedMethod(absl::string_view value, Draft& draft) {
  // Class::method is a slip in the pattern, and not in a threshold.
  const size_t colon = absl::StrContains(value, "::") ? value.npos : value.rfind(':');
  const StatusOr<MethodPattern> pattern = MethodPattern::Parse(value.substr(0, colon));
  if (!pattern.ok()) return pattern.status();
  TracedMethod traced{.pattern = pattern->text()};
  if (colon != value.npos) {
    const StatusOr<int64_t> threshold_ns = ParseInterval(value.substr(colon + 1), 0);
    if (!threshold_ns.ok()) return threshold_ns.status();
    traced.threshold_ns = *threshold_ns;
  }
  std::vector<TracedMethod>& all = draft.config.traced;
  if (std::ranges::count(all, traced) == 0) all.push_back(traced);
  if (traced.threshold_ns == 0) return traced.pattern;
  return absl::StrCat(traced.pattern, ":", FormatDuration(traced.threshold_ns));
}

}  // namespace prof
