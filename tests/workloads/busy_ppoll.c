// An event loop that is nearly always entering or leaving ppoll, and tolerates no EINTR.
// Usage: busy_ppoll CPU_SECONDS
#include <poll.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

int main(int argc, char** argv) {
  const double seconds = NumberArgument(argc, argv, 1);
  int ends[2];
  if (pipe(ends) != 0) abort();
  struct pollfd never_ready = {.fd = ends[0], .events = POLLIN};
  long calls = 0;
  long interrupted = 0;
  while (ThreadCpuSeconds() < seconds) {
    for (int i = 0; i < 200; i++, calls++) {
      const struct timespec timeout = {.tv_nsec = i == 0 ? 1000 : 0};
      interrupted += ppoll(&never_ready, 1, &timeout, NULL) < 0;
    }
  }
  return Report(interrupted == 0, "calls=%ld interrupted=%ld cpu_ms=%.1f", calls, interrupted,
                ThreadCpuSeconds() * 1e3);
}
