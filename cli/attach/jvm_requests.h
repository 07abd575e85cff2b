// The requests that a HotSpot JVM takes on its attach socket.
// Context: waits; never in a signal handler.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/strings/string_view.h>

#include <string>

#include "base/status.h"
#include "cli/attach/target.h"

namespace prof {

// HotSpot hangs up on a longer command line, path or option string.
inline constexpr size_t kMaxJvmArgument = 1024;

// Runs a diagnostic command, however long it takes, and gives `sink` its output piece by piece.
// Returns the JVM's result, which is 0 for success.
StatusOr<int> RunJcmd(const Target& target, const std::string& command_line,
                      absl::FunctionRef<void(absl::string_view)> sink);

struct JvmAgent {
  std::string library;
  bool is_path = true;  // For dlopen as it is. Otherwise a name such as "instrument".
  std::string options;
};

// Returns what Agent_OnAttach did. Fails with ELIBACC if the JVM could not load that library.
StatusOr<int> LoadJvmAgent(const Target& target, const JvmAgent& agent);

}  // namespace prof
