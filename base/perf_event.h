// Opens the perf events that sample a thread. Context: system calls only, but a seccomp filter may
// kill for them.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <cstdint>

namespace prof {

// A perf event cannot be re-armed without its descriptor. So its period is longer than the interval
// by this part, and passes through all of a periodic program's phases in as many samples.
inline constexpr int64_t kPerfDrift = 41;

struct PerfSampling {
  static PerfSampling OfCpuTime(int64_t interval_ns);
  // With the drift, for which the engine makes up.
  static PerfSampling OfCpuInterval(int64_t interval_ns) {
    return OfCpuTime(interval_ns + interval_ns / kPerfDrift);
  }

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
