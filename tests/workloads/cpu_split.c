// Splits its CPU time 50/30/20 between three functions. Usage: cpu_split CPU_SECONDS
#include "tests/workloads/workload.h"

OWN_FRAME static void Fifty(double until) { BurnUntil(until); }
OWN_FRAME static void Thirty(double until) { BurnUntil(until); }
OWN_FRAME static void Twenty(double until) { BurnUntil(until); }

int main(int argc, char** argv) {
  const double cycle = 0.0373;  // Out of step with any usual interval or kernel tick.
  const double start = ThreadCpuSeconds();
  const int cycles = (int)(NumberArgument(argc, argv, 1) / cycle);
  for (int i = 0; i < cycles; i++) {
    Fifty(start + (i + 0.5) * cycle);
    Thirty(start + (i + 0.8) * cycle);
    Twenty(start + (i + 1.0) * cycle);
  }
  return Report(true, "cpu_ms=%.1f", ThreadCpuSeconds() * 1e3);
}
