// Spends half of its CPU time in system calls and half in user code.
// Usage: syscall_burn CPU_SECONDS
#include <fcntl.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

OWN_FRAME static long InKernel(int zeros, double until) {
  static char buffer[1 << 20];
  long errors = 0;
  double not_before = 0;
  while (!HasUsed(until, &not_before)) errors += read(zeros, buffer, sizeof buffer) <= 0;
  return errors;
}

OWN_FRAME static void InUserCode(double until) { BurnUntil(until); }

int main(int argc, char** argv) {
  const double seconds = NumberArgument(argc, argv, 1);
  const long errors = InKernel(open("/dev/zero", O_RDONLY), seconds / 2);
  InUserCode(seconds);
  return Report(errors == 0, "errors=%ld cpu_ms=%.1f", errors, ThreadCpuSeconds() * 1e3);
}
