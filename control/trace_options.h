// What `trace` does to a Draft.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include "control/option_table.h"

namespace prof {

Applied AddTracedMethod(absl::string_view value, Draft& draft);

}  // namespace prof
