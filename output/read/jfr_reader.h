// Reads JFR: ours, the JDK's and async-profiler's. The contract is in output/read/reader.h.
// Context: allocates, and waits on the disk; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "base/log.h"
#include "base/status.h"
#include "output/read/jfr/input.h"
#include "output/read/reader.h"

namespace prof {

bool LooksLikeJfr(absl::string_view bytes);

Status ReadJfr(jfr_in::Input& input, BatchSink sink, Log& log,
               JvmEvents jvm_events = JvmEvents::kSkipped);

// The earliest start and the latest end in its chunks' headers, less those that `jfrsync` added.
std::optional<std::pair<int64_t, int64_t>> JfrTimeRange(jfr_in::Input& input);

// The name and value of each jdk.ActiveSetting as far as they can be read, less those of the JVM's
// own chunks.
void ReadJfrSettings(jfr_in::Input& input,
                     absl::FunctionRef<void(const std::string&, const std::string&)> visit);

}  // namespace prof
