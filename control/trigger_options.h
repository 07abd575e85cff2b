// What `trigger`, `lookback` and `proc` do to a Draft.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include "control/option_table.h"

namespace prof {

Applied AddTrigger(absl::string_view value, Draft& draft);
Applied SetLookback(absl::string_view value, Draft& draft);
Applied SetNeighbourPeriod(absl::string_view value, Draft& draft);

// Settles what depends on several options.
Status SettleTriggers(Draft& draft);

}  // namespace prof
