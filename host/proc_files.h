// What /proc says about this process and its threads.
// Context: opens files, so only on a thread with private descriptors; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>
#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace prof {

// A whole file, such as "/proc/self/status".
std::optional<std::string> ReadProcFile(const std::string& path);

// One of a thread's files, such as "comm".
std::optional<std::string> ReadThreadFile(pid_t tid, absl::string_view name);

// The calling thread's status file; empty if it cannot be read.
std::string ReadThreadStatus();

// The value on the line "key: value" of a status file; empty if there is none.
absl::string_view StatusField(absl::string_view status, absl::string_view key);

// Empty if /proc is missing, or belongs to another pid namespace.
std::vector<pid_t> ListThreads();

// Much cheaper than listing them. 0 if unknown.
size_t CountThreads();

}  // namespace prof
