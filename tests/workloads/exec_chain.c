// Burns 1 to 6 ms of CPU time, then replaces itself. A signal that outlives an exec kills it.
// Usage: exec_chain COUNT [DONE]
#include <unistd.h>

#include "tests/workloads/workload.h"

int main(int argc, char** argv) {
  const int done = argc > 2 ? (int)NumberArgument(argc, argv, 2) : 0;
  if (done >= (int)NumberArgument(argc, argv, 1)) {
    BurnUntil(ThreadCpuSeconds() + 0.1);  // Leaves proof that the profiler was running.
    return Report(true, "execs=%d", done);
  }
  BurnUntil(ThreadCpuSeconds() + 0.001 + done % 51 * 0.0001);
  char next[16];
  snprintf(next, sizeof next, "%d", done + 1);
  execl(argv[0], argv[0], argv[1], next, NULL);
  return Report(false, "execs=%d", done);
}
