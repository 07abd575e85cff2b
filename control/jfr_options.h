// What the options for JFR files do to a Draft.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include "control/option_table.h"

namespace prof {

Applied SetChunkSize(absl::string_view value, Draft& draft);
Applied SetChunkTime(absl::string_view value, Draft& draft);
Applied SetJfrClock(absl::string_view value, Draft& draft);
Applied SetNoBatch(absl::string_view value, Draft& draft);
Applied SetJfrSync(absl::string_view value, Draft& draft);

// Whether a value of `jfrsync` is a path.
bool NamesJfcFile(absl::string_view settings);

// Settles what depends on several options.
Status SettleJfr(Draft& draft);

}  // namespace prof
