#include "engines/wall/thread_selection.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/text.h"
#include "profile/definitions.h"

namespace prof {
namespace {

bool IsNumber(absl::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == absl::string_view::npos;
}

}  // namespace

StatusOr<ThreadSelection> ThreadSelection::Parse(const std::vector<std::string>& words) {
  ThreadSelection selection;
  for (const absl::string_view word : words) {
    if (word.empty()) {
      selection.takes_chosen_ = true;
      continue;
    }
    const size_t dash = word.find('-');
    const absl::string_view first = word.substr(0, dash);
    const absl::string_view last = dash == absl::string_view::npos ? word : word.substr(dash + 1);
    if (!IsNumber(first) || !IsNumber(last)) {
      selection.patterns_.emplace_back(word);
      continue;
    }
    auto& [low, high] = selection.ranges_.emplace_back();
    if (!absl::SimpleAtoi(first, &low) || !absl::SimpleAtoi(last, &high) || low > high) {
      return Failure(absl::StrCat("filter=", Excerpt(word),
                                  " is not a thread id, or a range from a lower one to a higher"));
    }
  }
  return selection;
}

bool ThreadSelection::HasId(pid_t tid) const {
  return (ranges_.empty() && patterns_.empty() && !takes_chosen_) ||
         std::any_of(ranges_.begin(), ranges_.end(),
                     [&](const auto& range) { return range.first <= tid && tid <= range.second; });
}

bool ThreadSelection::HasVirtual(int64_t java_id) const {
  return HasId(-1) || HasName(absl::StrCat(kVirtualThreadPrefix, java_id));
}

bool ThreadSelection::HasName(absl::string_view name) const {
  return !name.empty() && std::any_of(patterns_.begin(), patterns_.end(), [&](const auto& pattern) {
    return MatchesStars(pattern, name);
  });
}

}  // namespace prof
