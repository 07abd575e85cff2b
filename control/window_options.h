// What the options for windows between functions, and for rate limits, do to a Draft.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include "control/option_table.h"

namespace prof {

// What `ttsp` stands for.
inline constexpr char kSafepointBegin[] = "SafepointSynchronize::begin";
inline constexpr char kSafepointReached[] = "RuntimeService::record_safepoint_synchronized";

Applied SetBeginFunction(absl::string_view value, Draft& draft);
Applied SetEndFunction(absl::string_view value, Draft& draft);
Applied SetNoStop(absl::string_view value, Draft& draft);
Applied SetTimeToSafepoint(absl::string_view value, Draft& draft);
Applied SetRateLimits(absl::string_view value, Draft& draft);

// Settles what depends on several options, for `tlab` and `fdtransfer` too.
Status SettleWindow(Draft& draft);

}  // namespace prof
