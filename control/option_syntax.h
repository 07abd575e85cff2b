// Splits an option string into names and values, and joins them again.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace prof {

struct OptionItem {
  std::string name;                  // In lower case.
  std::optional<std::string> value;  // Without its quotes; absent if there was no `=`.
  Status status;                     // Bad quoting.
};

std::vector<OptionItem> SplitOptions(absl::string_view text);

// `name`, or `name=value` with the quotes that SplitOptions needs to read it back.
std::string JoinOption(absl::string_view name, absl::string_view value);

}  // namespace prof
