// The layout of the counters that HotSpot publishes for jstat, in memory and as hsperfdata.
// Context: never in a signal handler. `bytes` may be anything.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/strings/string_view.h>

#include <cstddef>

namespace prof::hsperf {

inline constexpr size_t kPrologueBytes = 32;
inline constexpr size_t kMostBytes = 2 << 20;  // The most that -XX:PerfDataMemorySize takes.

// How many bytes are in use, by the prologue; 0 until the JVM has finished starting.
size_t BytesOnceStarted(absl::string_view bytes);

struct Counter {
  absl::string_view name;
  char type;               // 'J' for a 64-bit number, 'B' for text.
  absl::string_view data;  // Within `bytes`.
};
void ForEachCounter(absl::string_view bytes, absl::FunctionRef<void(const Counter&)> visit);

}  // namespace prof::hsperf
