// Reads and takes apart the text files in /proc. Context: opens files, so in the agent only on a
// thread with private descriptors; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <optional>
#include <string>

namespace prof {

// A whole file, such as "/proc/self/status".
std::optional<std::string> ReadProcFile(const std::string& path);

// The value on the line "key: value" of a status file; empty if there is none.
absl::string_view StatusField(absl::string_view status, absl::string_view key);

// Whether a bit is set in one of the masks of a status file, such as "SigCgt" or "CapEff".
bool HasStatusBit(absl::string_view status, absl::string_view key, int bit);

// Whether a status file shows a tracer.
bool ShowsDebugger(absl::string_view status);

}  // namespace prof
