// Connects to a HotSpot JVM's attach socket, having the JVM open it if need be.
// Context: waits; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include "base/status.h"
#include "cli/attach/target.h"
#include "output/files.h"

namespace prof {

// The other end is surely the target. It serves one request.
StatusOr<Descriptor> ConnectToJvm(const Target& target);

// Why ConnectToJvm() would fail, as far as can be told without touching the target.
Status CheckJvmAttach(const Target& target);

// "the JVM 4242 (Main) " and `what`.
Status JvmFailure(const Target& target, absl::string_view what, int error = 0);

}  // namespace prof
