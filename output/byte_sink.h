// Where a format's bytes go, a piece at a time. Context: never in a signal handler.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/strings/string_view.h>

#include <cstddef>

namespace prof {

// Cannot fail: its owner remembers an error and reports it afterwards.
using ByteSink = absl::FunctionRef<void(absl::string_view)>;

// How much a writer gathers before it calls the sink.
inline constexpr size_t kSinkPieceBytes = size_t{64} << 10;

}  // namespace prof
