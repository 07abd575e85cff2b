// The perf event that samples a thread's CPU time. Context: system calls only, but a seccomp filter
// may kill for them.
#pragma once

#include <sys/types.h>

#include <cstdint>

namespace prof {

// It raises SIGTRAP with `cookie`, and records kernel frames. Returns a descriptor, or -1.
int OpenPerfTimer(pid_t tid, int64_t interval_ns, uint64_t cookie);

// 0 if this thread may open such events, else the error. Opens none, since the machine's first perf
// event takes some 20 ms.
int ProbePerf();

}  // namespace prof
