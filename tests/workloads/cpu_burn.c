// Steady load on the main thread. Usage: cpu_burn CPU_SECONDS
#include "tests/workloads/workload.h"

int main(int argc, char** argv) {
  BurnUntil(NumberArgument(argc, argv, 1));
  return Report(true, "cpu_ms=%.1f", ThreadCpuSeconds() * 1e3);
}
