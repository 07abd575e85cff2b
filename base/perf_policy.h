// Whether perf events are harmless here. Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <string>

namespace prof {

// As uname gives it.
std::string KernelRelease();

// Each returns why perf must not be used, or nothing if there is no such reason.

// Says whether the kernel can raise SIGTRAP from perf at all.
std::string WhyKernelLacksPerfSignals(absl::string_view release);
// The same, and whether doing so can disturb the host or the machine.
std::string WhyPerfIsRisky(absl::string_view release);
// `status` is the text of /proc/thread-self/status. Nobody here asks for events that are lent.
std::string WhyPerfIsRiskyInThread(absl::string_view status, bool are_lent = false);
// `error` is what perf_event_open gave, or 0.
std::string WhyPerfIsRefused(int error);

}  // namespace prof
