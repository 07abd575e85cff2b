// Makes text from users, file systems and symbol tables safe to show.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <string>

namespace prof {

// Valid UTF-8: bytes that are not become U+FFFD. Java's surrogate pairs become one character.
std::string ToValidUtf8(absl::string_view text);

// As ToValidUtf8, and control characters become \xNN, so that the text stays on one line and cannot
// drive a terminal.
std::string ToPrintable(absl::string_view text);

}  // namespace prof
