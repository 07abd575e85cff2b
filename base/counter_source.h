// What this machine's kernel knows of a perf event: its numbers, and whether we may open it.
// Context: opens files, and makes a system call that a seccomp filter may kill for.
#pragma once

#include <linux/perf_event.h>

#include <string>

#include "base/counter_name.h"
#include "base/status.h"

namespace prof {

// Where the kernel describes its events.
struct KernelFolders {
  std::string units = "/sys/bus/event_source/devices";
  std::string tracing = "/sys/kernel/tracing";
  std::string older_tracing = "/sys/kernel/debug/tracing";
};

// The fields that say which event it is. A symbol must have been looked up: a breakpoint's `offset`
// is then its address, and a uprobe's is within the file `detail`. The result may point into
// `name`.
StatusOr<perf_event_attr> AttributesOf(const CounterName& name, const KernelFolders& folders = {});

// Why the event did not open, and what would help.
std::string ExplainRefusal(const CounterName& name, int error, bool user_only);

// For `list`. Opens each named counter for a moment, unless a seccomp filter is in the way.
std::string DescribeCounters(const KernelFolders& folders = {});

}  // namespace prof
