// Makes text from users, file systems and symbol tables safe to show, and compares it.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <span>
#include <string>

namespace prof {

// Valid UTF-8: bytes that are not become U+FFFD. Java's surrogate pairs become one character.
std::string ToValidUtf8(absl::string_view text);
// The same, cut between two characters if it is longer than that.
std::string ToValidUtf8(absl::string_view text, size_t most_bytes);

// As ToValidUtf8, and control characters become \xNN, so that the text stays on one line and cannot
// drive a terminal. Unicode's line separators and changes of direction become \uNNNN.
std::string ToPrintable(absl::string_view text);

// ToPrintable, with all past the first 80 bytes replaced by "...": for echoing input in a message.
std::string Excerpt(absl::string_view text);

// The candidate that `word` is most likely a mistyping of, ignoring case; empty if none is close.
absl::string_view NearestWord(absl::string_view word,
                              std::span<const absl::string_view> candidates);

// Whether `name` is `pattern`, in which each * stands for any text.
bool MatchesStars(absl::string_view pattern, absl::string_view name);

}  // namespace prof
