// The gzip format, in both directions. Context: allocates; never in a signal handler.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/strings/string_view.h>

#include <cstddef>
#include <string>

#include "base/log.h"
#include "base/status.h"
#include "output/byte_sink.h"

namespace prof {

bool LooksLikeGzip(absl::string_view bytes);

// Compresses what `write` gives to its sink, a piece at a time. The header has no time or name, so
// the same bytes give the same result.
void Gzip(absl::FunctionRef<void(ByteSink)> write, ByteSink sink);
std::string Gzipped(absl::string_view bytes);

// The contents of all its members. Fails if they are damaged, cut short, or over `limit` bytes.
StatusOr<std::string> Gunzip(absl::string_view bytes, size_t limit);
// The same, but of data that is cut short it returns the start, with a warning.
StatusOr<std::string> Gunzip(absl::string_view bytes, size_t limit, Log& log);

}  // namespace prof
