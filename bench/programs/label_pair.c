// Times setting a label through prof.h. Usage: label_pair
#include "include/prof.h"
#include "tests/workloads/workload.h"

int main(void) {
  enum { kCalls = 10000000 };
  static const char* const kPaths[] = {"/api/v1/orders", "/api/v1/search", "/health",
                                       "/api/v1/customers/{id}"};
  const double start = ThreadCpuSeconds();
  for (int i = 0; i < kCalls; i++) prof_label_set("endpoint", kPaths[i & 3]);
  return Report(true, "ns=%.2f available=%d", (ThreadCpuSeconds() - start) * 1e9 / kCalls,
                prof_available());
}
