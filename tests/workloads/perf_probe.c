// Succeeds if this user may have a perf event that sees the kernel and raises SIGTRAP. A program of
// its own, because a seccomp filter may kill whoever asks. Usage: perf_probe
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

int main(void) {
  struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                  .size = sizeof event,
                                  .config = PERF_COUNT_SW_CPU_CLOCK,
                                  .sample_period = 1000000,
                                  .disabled = 1,
                                  .remove_on_exec = 1,
                                  .sigtrap = 1};
  const long fd = syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
  return Report(fd >= 0, "fd=%ld", fd);
}
