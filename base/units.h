// Durations and sizes as people write them. Context: allocates; never in a signal handler.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include <cstdint>
#include <string>

namespace prof {

// Nanoseconds in "10ms", "0.5 MS", "1.5s" or "2h". A bare number counts in `bare_unit_ns`.
absl::StatusOr<int64_t> ParseDuration(absl::string_view text, int64_t bare_unit_ns);
// Bytes in "512k", "2MB" or "2MiB". Every unit is a power of 1024.
absl::StatusOr<uint64_t> ParseSize(absl::string_view text);

// Short, exact forms that the parsers read back: "10ms", "512k".
std::string FormatDuration(int64_t nanos);
std::string FormatSize(uint64_t bytes);

}  // namespace prof
