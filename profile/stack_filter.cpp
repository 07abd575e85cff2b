#include "profile/stack_filter.h"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <algorithm>

namespace prof {

bool MatchesPattern(absl::string_view pattern, absl::string_view name) {
  const bool open_start = absl::ConsumePrefix(&pattern, "*");
  const bool open_end = absl::ConsumeSuffix(&pattern, "*");
  if (open_start && open_end) return absl::StrContains(name, pattern);
  if (open_start) return absl::EndsWith(name, pattern);
  if (open_end) return absl::StartsWith(name, pattern);
  return name == pattern;
}

namespace {

bool MatchesAny(const std::vector<std::string>& patterns, absl::string_view name) {
  return std::any_of(patterns.begin(), patterns.end(),
                     [&](const std::string& pattern) { return MatchesPattern(pattern, name); });
}

}  // namespace

StackFilter::Marks StackFilter::MarksOf(absl::string_view name) const {
  return {.included = MatchesAny(include_, name), .excluded = MatchesAny(exclude_, name)};
}

}  // namespace prof
