#include "control/window_options.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <utility>

#include "base/perf_lending.h"
#include "base/text.h"
#include "control/option_values.h"

namespace prof {
namespace {

constexpr absl::string_view kLimitedEvents[] = {"cpu",       "alloc",      "lock",  "wall",
                                                "nativemem", "nativelock", "trace", "span"};
constexpr uint32_t kHighestRateLimit = 100'000'000;

Applied SetWindowEdge(absl::string_view name, std::string& edge) {
  // Go's functions have dots too, and run on stacks that have no room for ours.
  if (absl::StrContains(name, '.') && !absl::StartsWith(name, "_Z") &&
      !absl::StartsWith(name, "_R")) {
    return Failure("name a function of C, C++ or Rust, as Flush or db::Log::Flush");
  }
  if (!edge.empty() && edge != name)
    return Failure("there is one begin and one end, and ttsp sets both");
  return edge = std::string(name);
}

}  // namespace

Applied SetBeginFunction(absl::string_view value, Draft& draft) {
  return SetWindowEdge(value, draft.config.window.begin);
}

Applied SetEndFunction(absl::string_view value, Draft& draft) {
  return SetWindowEdge(value, draft.config.window.end);
}

Applied SetNoStop(absl::string_view value, Draft& draft) {
  const StatusOr<bool> is_on = ParseSwitch(value);
  if (!is_on.ok()) return is_on.status();
  draft.config.window.only_marks = *is_on;
  return *is_on ? "" : "false";
}

Applied SetTimeToSafepoint(absl::string_view value, Draft& draft) {
  const StatusOr<bool> is_on = ParseSwitch(value);
  if (!is_on.ok()) return is_on.status();
  if (!*is_on) return "false";
  Applied set = SetBeginFunction(kSafepointBegin, draft);
  if (set.ok()) set = SetEndFunction(kSafepointReached, draft);
  return set.ok() ? "" : set;
}

Applied SetRateLimits(absl::string_view value, Draft& draft) {
  std::vector<std::string> normal;
  for (const absl::string_view limit :
       absl::StrSplit(value, absl::ByAnyChar(";+,"), absl::SkipWhitespace())) {
    const std::pair<absl::string_view, absl::string_view> halves =
        absl::StrSplit(limit, absl::MaxSplits(':', 1));
    const std::string event = absl::AsciiStrToLower(absl::StripAsciiWhitespace(halves.first));
    if (!absl::StrContains(limit, ':')) return Failure("write EVENT:N, as cpu:1000+alloc:200");
    if (std::ranges::count(kLimitedEvents, event) == 0) {
      return Failure(absl::StrCat("unknown event \"", Excerpt(event), "\"; ",
                                  SuggestWord(event, kLimitedEvents)));
    }
    const StatusOr<uint32_t> most =
        ParseCount(absl::StripAsciiWhitespace(halves.second), 1, kHighestRateLimit);
    if (!most.ok()) return most.status();
    draft.config.rate_limits[event] = *most;
    normal.push_back(absl::StrCat(event, ":", *most));
  }
  if (normal.empty()) return Failure("write EVENT:N, as cpu:1000+alloc:200");
  return absl::StrJoin(normal, "+");
}

Status SettleWindow(Draft& draft) {
  Config& config = draft.config;
  if (config.action != Action::kStart && config.action != Action::kResume) return OkStatus();
  if (config.perf_lender && !absl::StartsWith(*config.perf_lender, kLenderPrefix)) {
    config.perf_lender.reset();
    draft.warnings.emplace_back(
        "option \"fdtransfer\" has no effect: nobody lends perf events; run prof --fdtransfer as "
        "root");
  }
  if (config.force_tlab && !config.alloc_bytes)
    draft.warnings.emplace_back("tlab applies to alloc only");
  const WindowConfig& window = config.window;
  if (window.only_marks && window.begin.empty() && window.end.empty())
    draft.warnings.emplace_back("nostop applies to begin, end and ttsp only");
  if (config.counter && config.counter->name.form == CounterName::kUprobe &&
      (!window.begin.empty() || !window.end.empty())) {
    draft.warnings.emplace_back(
        "a uprobe sees no calls on the pages of code that hold begin and end; event=FUNCTION does");
  }
  if (!window.begin.empty() && window.begin == window.end)
    return Failure("begin and end must be different functions");
  return OkStatus();
}

}  // namespace prof
