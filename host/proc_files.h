// What /proc says about this process and its threads.
// Context: opens files, so only on a thread with private descriptors; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>
#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/proc_text.h"

namespace prof {

// One of a thread's files, such as "comm".
std::optional<std::string> ReadThreadFile(pid_t tid, absl::string_view name);

// The calling thread's status file; empty if it cannot be read.
std::string ReadThreadStatus();

// Empty if /proc is missing, or belongs to another pid namespace.
std::vector<pid_t> ListThreads();

// Much cheaper than listing them. 0 if unknown.
size_t CountThreads();

}  // namespace prof
