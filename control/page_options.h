// The options of the HTML report, and those that say which service a profile is of.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <map>
#include <string>

#include "base/environment.h"
#include "control/option_table.h"

namespace prof {

Applied SetTitle(absl::string_view value, Draft& draft);
Applied SetMinWidth(absl::string_view value, Draft& draft);
Applied SetReverse(absl::string_view value, Draft& draft);
Applied SetInverted(absl::string_view value, Draft& draft);
Applied SetSourceUrl(absl::string_view value, Draft& draft);
Applied SetService(absl::string_view value, Draft& draft);
Applied AddLabel(absl::string_view value, Draft& draft);
Applied SetCommit(absl::string_view value, Draft& draft);

// Config::labels, with the environment supplying what the options left out.
std::map<std::string, std::string> ServiceLabels(const Config& config,
                                                 const Environment& environment);

}  // namespace prof
