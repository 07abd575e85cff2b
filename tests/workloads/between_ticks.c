// Uses 60 ms of CPU time in bursts between kernel ticks, where no CPU timer fires, then sleeps.
// Usage: between_ticks SLEEP-SECONDS
#include <unistd.h>

#include "tests/workloads/workload.h"

int main(int argc, char** argv) {
  struct timespec resolution;
  clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
  const double tick = (double)resolution.tv_nsec / 1e9;
  while (ThreadCpuSeconds() < 0.06) {
    // Ticks fall on whole multiples of their length.
    const double now = WallSeconds();
    usleep((useconds_t)((((double)(long)(now / tick) + 1.1) * tick - now) * 1e6));
    BurnUntil(ThreadCpuSeconds() + tick / 3);
  }
  usleep((useconds_t)(NumberArgument(argc, argv, 1) * 1e6));
  return Report(true, "cpu_ms=%.1f", ThreadCpuSeconds() * 1e3);
}
