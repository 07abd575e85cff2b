// Tells whether a thread's seccomp filters could kill it for what loading and profiling do.
// Context: never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>
#include <sys/types.h>

#include "base/status.h"

namespace prof {

// Whether two texts of /proc/PID/status show as many filters. Before Linux 5.9 they do not say.
bool HaveAsManyFilters(absl::string_view status, absl::string_view other);

// From /proc alone: fails if any thread has filters that we will be unable to vouch for.
Status CheckSeccompModes(pid_t pid);

// The same for one thread, which we have stopped; and reads its filters, if we may.
Status CheckSeccompFilters(pid_t tid);

// Whether the filters of a thread that we have stopped will neither kill for that call nor fail it.
bool FiltersAllow(pid_t tid, int number);

}  // namespace prof
