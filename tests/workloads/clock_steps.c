// Burns CPU while the wall clock, as every library in the process sees it, steps back, far ahead
// and back again. Usage: clock_steps
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

static _Atomic long offset_seconds;
static _Atomic long readings;

__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec* now) {
  const int result = (int)syscall(SYS_clock_gettime, clock, now);
  if (clock == CLOCK_REALTIME && offset_seconds != 0) {
    now->tv_sec += offset_seconds;
    readings++;
  }
  return result;
}

int main(void) {
  const long offsets[] = {0, -1, 30L * 86400, -1};
  const double start = WallSeconds();
  for (int phase = 0; phase < 4; phase++) {
    offset_seconds = offsets[phase];
    // The first step comes after a second, and so repeats that second's names.
    while (WallSeconds() < start + 1 + 0.5 * phase) Burn(50000);
  }
  return Report(readings > 0, "cpu_ms=%.1f wall_ms=%.1f", ThreadCpuSeconds() * 1e3,
                (WallSeconds() - start) * 1e3);
}
