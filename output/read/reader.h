// Reads a stored profile of any format, which it tells from the contents, as a stream of batches.
// Context: allocates, and waits on the disk; never in a signal handler.
// The input is not trusted. Every id in an emitted batch is defined, every text is bounded, and the
// first batch restarts ids. A sample whose format has no time is dated at its batch's start, which
// is 0 if that is unknown too. One whose format has no weight has a weight of 0, and an engine with
// an interval of 0. Every kind that has samples has an engine in the Source, and a tally.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/strings/string_view.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "base/log.h"
#include "base/status.h"
#include "profile/batch.h"

namespace prof {

// May change the batch, or take from it.
using BatchSink = absl::FunctionRef<void(Batch&)>;

// What to do with the JVM's own chunks in a file that was written under `jfrsync`. None of their
// events is ever a sample. One that is kept comes in an empty batch of its own.
enum class JvmEvents : uint8_t { kSkipped, kKept };

// Fails, with the cause, if nothing in it can be used. If only a part can, that is emitted, and
// `log` gets a warning. Messages leave it to the caller to name the input. `name` is a hint, as in
// out.alloc.collapsed.
Status ReadProfile(absl::string_view bytes, absl::string_view name, BatchSink sink, Log& log,
                   JvmEvents jvm_events = JvmEvents::kSkipped);

// The same, without holding the whole of a JFR file in memory. Also reads a pipe.
Status ReadProfileFile(const std::string& path, BatchSink sink, Log& log,
                       JvmEvents jvm_events = JvmEvents::kSkipped);

// The start and the end of a JFR file, since the epoch, from its headers alone. Nothing for another
// format, a compressed file, a pipe, or a file that does not say.
std::optional<std::pair<int64_t, int64_t>> PeekTimeRange(const std::string& path);

}  // namespace prof
