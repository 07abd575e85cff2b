// Times malloc and free of small blocks, or lock and unlock of a mutex that no other thread wants,
// in CPU time per pair: the best of several runs, on the slowest thread.
// Usage: hot_call THREADS malloc|mutex
#include <pthread.h>

#include "tests/workloads/workload.h"

enum { kMaxThreads = 32, kRuns = 9, kPairs = 512 * 1024, kSmallest = 16, kSizes = 128 };

static pthread_barrier_t start;

OWN_FRAME static void Allocate(void) {
  for (int i = 0; i < kPairs; i++) {
    void* volatile block = malloc(kSmallest + i % kSizes);
    free(block);
  }
}

OWN_FRAME static void Lock(void) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  for (int i = 0; i < kPairs; i++) {
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
  }
}

static void (*make_pairs)(void);

static void* Measure(void* best_ns) {
  double best = 1e9;
  for (int run = 0; run < kRuns; run++) {
    pthread_barrier_wait(&start);
    const double before = ThreadCpuSeconds();
    make_pairs();
    const double each = (ThreadCpuSeconds() - before) * 1e9 / kPairs;
    if (each < best) best = each;
  }
  *(double*)best_ns = best;
  return NULL;
}

int main(int argc, char** argv) {
  const int count = (int)NumberArgument(argc, argv, 1);
  if (count < 1 || count > kMaxThreads) return Report(false, "use 1 to %d threads", kMaxThreads);
  make_pairs = Equal(Argument(argc, argv, 2), "malloc") ? Allocate : Lock;
  // Never the main thread alone: glibc has shortcuts for a process with one thread.
  pthread_t threads[kMaxThreads];
  double best_ns[kMaxThreads];
  pthread_barrier_init(&start, NULL, count);
  for (int i = 0; i < count; i++) {
    if (pthread_create(&threads[i], NULL, Measure, &best_ns[i]) != 0) exit(1);
  }
  double slowest = 0;
  for (int i = 0; i < count; i++) {
    pthread_join(threads[i], NULL);
    if (best_ns[i] > slowest) slowest = best_ns[i];
  }
  const double bytes = (double)count * kRuns * kPairs * (kSmallest + (kSizes - 1) / 2.0);
  return Report(true, "pair_ns=%.2f bytes=%.0f", slowest, bytes);
}
