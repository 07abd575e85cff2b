// Tells whether a thread's seccomp filters could kill it for what loading and profiling do.
// Context: never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>
#include <linux/filter.h>
#include <sys/types.h>

#include <span>

#include "base/status.h"

namespace prof {

// Whether some arguments make this filter end the process, or raise SIGSYS, for that system call.
bool MayKillFor(std::span<const sock_filter> filter, int number);

// From /proc alone: fails if the thread has filters that we will be unable to vouch for.
Status CheckSeccompMode(pid_t tid);

// The same for a thread that we have stopped; and reads its filters, if we may.
Status CheckSeccompFilters(pid_t tid);

}  // namespace prof
