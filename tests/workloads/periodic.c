// Repeats with a fixed period of CPU time, of which it spends 40% in Early and the rest in Late.
// Usage: periodic PERIOD_MS PERIODS
#include "tests/workloads/workload.h"

OWN_FRAME static void Early(double until) {
  while (ThreadCpuSeconds() < until) Burn(5000);
}

OWN_FRAME static void Late(double until) {
  while (ThreadCpuSeconds() < until) Burn(5000);
}

int main(int argc, char** argv) {
  const double period = NumberArgument(argc, argv, 1) / 1e3;
  const int periods = (int)NumberArgument(argc, argv, 2);
  const double start = ThreadCpuSeconds();
  for (int i = 0; i < periods; i++) {
    Early(start + (i + 0.4) * period);
    Late(start + (i + 1) * period);
  }
  return Report(true, "periods=%d", periods);
}
