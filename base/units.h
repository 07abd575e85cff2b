// Durations and sizes as people write them. Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <string>

#include "base/status.h"

namespace prof {

// Nanoseconds in "10ms", "0.5 MS", "1.5s" or "1h30m". A bare number counts in `bare_unit_ns`.
// Both parsers round to the nearest whole, and refuse negative numbers and results past 2^63 - 1.
// An error gives the cause and a valid form, and leaves it to the caller to name the input.
StatusOr<int64_t> ParseDuration(absl::string_view text, int64_t bare_unit_ns);
// Bytes in "512k", "2MB" or "2MiB". Every unit is a power of 1024.
StatusOr<uint64_t> ParseSize(absl::string_view text);

// Short, exact forms that the parsers read back: "10ms", "512k".
std::string FormatDuration(int64_t nanos);
std::string FormatSize(uint64_t bytes);

// As "%.2f", whatever the host's locale. Debian's absl::StrFormat cannot link into the library.
std::string WithDecimals(double value, int decimals);

// Rounded to three digits, for people: "1.25 s", "340 ms", "3.40 MB". A kB is 1024 bytes here too.
std::string ReadableDuration(double nanos);
std::string ReadableSize(double bytes);
std::string ReadableCount(double count);  // "812", "1.25 M"

}  // namespace prof
