// Usage: hello [CPU_SECONDS]
// The trivial process. With an argument it burns CPU first, to show that a profiler is sampling.

#include "tests/workloads/workload.h"

int main(int argc, char** argv) {
  if (argc > 1) BurnUntil(ThreadCpuSeconds() + NumberArgument(argc, argv, 1));
  return Report(true, "greetings=1");
}
