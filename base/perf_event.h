// Opens the perf events that sample a thread. Context: system calls only, but a seccomp filter may
// kill for them.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <cstdint>

namespace prof {

struct PerfSampling {
  static PerfSampling OfCpuTime(int64_t interval_ns);

  perf_event_attr event;  // The fields that say which.
  uint64_t interval = 0;
  bool user_only = false;
  int cpu = -1;  // Any.
};

// It raises SIGTRAP with `cookie`, and records kernel frames. Returns a descriptor, or -1.
int OpenPerfEvent(const PerfSampling& sampling, pid_t tid, uint64_t cookie);

// 0 if this thread may sample CPU time so, else the error. Opens none, since the machine's first
// perf event takes some 20 ms.
int ProbePerf();

}  // namespace prof
