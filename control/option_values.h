// Reads the kinds of value that options take. An error gives the cause and a valid form; the caller
// names the option. Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "control/config.h"

namespace prof {

// The lower-case words of "a+b", or of a quoted "a,b".
std::vector<std::string> SplitList(absl::string_view list);

// The time between samples, where a bare number is nanoseconds.
StatusOr<int64_t> ParseInterval(absl::string_view text, int64_t shortest_ns);

// A duration, where a bare number is seconds, or hh:mm[:ss].
StatusOr<Deadline> ParseDeadline(absl::string_view text, int64_t shortest_ns);
std::string FormatDeadline(const Deadline& deadline);

StatusOr<uint32_t> ParseCount(absl::string_view text, uint32_t least, uint32_t most);

// No text, true, yes, on or 1; or false, no, off or 0.
StatusOr<bool> ParseSwitch(absl::string_view text);

// A number or a name such as SIGPROF or rtmin+3, if sampling with it leaves the host intact; or 0.
StatusOr<int> ParseSignal(absl::string_view text);

// "did you mean X?" if one of `words` is close to `text`, else "use X, Y or Z".
std::string SuggestWord(absl::string_view text, std::span<const absl::string_view> words);

// The `name` of each row of a table.
template <typename Rows>
std::vector<absl::string_view> NamesOf(const Rows& rows) {
  std::vector<absl::string_view> names;
  names.reserve(std::size(rows));
  for (const auto& row : rows) names.push_back(row.name);
  return names;
}

// The row of a table that has this `name`, or null.
template <typename Rows>
auto FindRow(const Rows& rows, absl::string_view name) -> decltype(&rows[0]) {
  for (const auto& row : rows) {
    if (row.name == name) return &row;
  }
  return nullptr;
}

}  // namespace prof
