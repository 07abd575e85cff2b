// Runs threads one after another, each for 2 ms of CPU time. Usage: short_threads COUNT
#include <pthread.h>

#include "tests/workloads/workload.h"

static double worker_seconds;

OWN_FRAME static void* ShortTask(void* unused) {
  BurnUntil(0.002);
  worker_seconds += ThreadCpuSeconds();
  return unused;
}

int main(int argc, char** argv) {
  const int count = (int)NumberArgument(argc, argv, 1);
  for (int i = 0; i < count; i++) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, ShortTask, NULL) != 0) return Report(false, "threads=%d", i);
    pthread_join(thread, NULL);
  }
  return Report(true, "worker_cpu_ms=%.1f cpu_ms=%.1f", worker_seconds * 1e3,
                (worker_seconds + ThreadCpuSeconds()) * 1e3);
}
