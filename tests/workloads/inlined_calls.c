// Spends its time in two levels of inlined calls, and prints the lines of the calls and the loop.
// Usage: inlined_calls CPU_SECONDS
#include "tests/workloads/workload.h"

#define INLINED __attribute__((always_inline)) static inline

static volatile unsigned long state;

enum { kLoopLine = __LINE__ + 2 };
INLINED void Inner(void) {
  for (int i = 0; i < 100000; i++) state = state * 6364136223846793005UL + 1;
}

enum { kMiddleLine = __LINE__ + 1 };
INLINED void Middle(void) { Inner(); }

enum { kOuterLine = __LINE__ + 1 };
OWN_FRAME static void Outer(void) { Middle(); }

int main(int argc, char** argv) {
  while (ThreadCpuSeconds() < NumberArgument(argc, argv, 1)) Outer();
  return Report(true, "outer=%d middle=%d loop=%d", kOuterLine, kMiddleLine, kLoopLine);
}
