// What `keep`, `maxsize` and `maxage` do to a Draft.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include "control/option_table.h"

namespace prof {

Applied SetKeep(absl::string_view value, Draft& draft);
Applied SetMaxSize(absl::string_view value, Draft& draft);
Applied SetMaxAge(absl::string_view value, Draft& draft);

}  // namespace prof
