// Reads pprof: ours, and that of Go and other profilers. The contract is in output/read/reader.h.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include "base/log.h"
#include "base/status.h"
#include "output/read/reader.h"

namespace prof {

// Both take bytes that have been unzipped. OTLP looks like pprof too, so that ReadPprof can refuse
// it by name.
bool LooksLikePprof(absl::string_view bytes);
Status ReadPprof(absl::string_view bytes, BatchSink sink, Log& log);

}  // namespace prof
