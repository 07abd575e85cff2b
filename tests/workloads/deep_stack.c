// Burns CPU under DEPTH frames of Descend. Usage: deep_stack CPU_SECONDS DEPTH
#include "tests/workloads/workload.h"

OWN_FRAME static void Descend(int depth, double until) {
  if (depth > 1) {
    Descend(depth - 1, until);
  } else {
    BurnUntil(until);
  }
}

int main(int argc, char** argv) {
  Descend((int)NumberArgument(argc, argv, 2), NumberArgument(argc, argv, 1));
  return Report(true, "cpu_ms=%.1f", ThreadCpuSeconds() * 1e3);
}
