// The answer to `list`. Context: opens files and perf events, so in the agent only on a thread with
// private descriptors; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <string>

namespace prof {

// `subject` is what the calling process stands for, such as "JVM" or "machine".
std::string EventList(absl::string_view subject);

}  // namespace prof
