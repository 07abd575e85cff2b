// The options that say where profiles are sent. Context: allocates; never in a signal handler.
// No secret is ever a part of an option, since options are shown in status and stored in profiles.
#pragma once

#include <absl/strings/string_view.h>

#include <optional>
#include <string>

#include "control/option_table.h"

namespace prof {

// "pyroscope", as in push=.
absl::string_view NameOf(Backend backend);
// Where a secret is, if `text` is file:PATH or env:NAME.
std::optional<Secret> SecretAt(absl::string_view text);
// Whether HTTP allows the header, and leaves it to us.
Status CheckHeader(absl::string_view name, absl::string_view value);

Applied SetPush(absl::string_view value, Draft& draft);
Applied SetPushToken(absl::string_view value, Draft& draft);
Applied SetPushUser(absl::string_view value, Draft& draft);
Applied SetPushPassword(absl::string_view value, Draft& draft);
Applied SetPushTenant(absl::string_view value, Draft& draft);
Applied AddPushHeader(absl::string_view value, Draft& draft);
Applied SetPushAuthority(absl::string_view value, Draft& draft);
Applied SetPushProxy(absl::string_view value, Draft& draft);
Applied SetPushTimeout(absl::string_view value, Draft& draft);
Applied SetPushBacklog(absl::string_view value, Draft& draft);

// Once all options have been read.
Status SettlePush(Draft& draft);

}  // namespace prof
