// What pprof has no fields for, as comments: the format's version, and each process's facts.
// They start with "#", which keeps them out of the headings of `go tool pprof`.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "profile/profile.h"

namespace prof {

// Rises only for a change that an older reader would misread.
inline constexpr uint32_t kPprofFormatVersion = 1;

std::string FormatComment();
// Nothing if the comment is of another sort.
std::optional<uint32_t> ParseFormatComment(absl::string_view comment);

// With the engines and tallies of `kinds` alone.
std::string ProcessComment(const Profile::Process& process, std::span<const EventKind> kinds);
// Skips the fields that it does not understand.
std::optional<Profile::Process> ParseProcessComment(absl::string_view comment);

}  // namespace prof
