// The flags that only concern an HTML page. Context: constants only.
#pragma once

#include "cli/common_flags.h"

namespace prof {

inline constexpr std::span<const Flag> kPageFlags = std::span(kOutputFlags).subspan(2);
static_assert(kPageFlags.front().name == "title");

}  // namespace prof
