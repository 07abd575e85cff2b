// Burns CPU, allocates and waits for a lock, never twice under the same stack. Then prints "done"
// and waits for the end of its input. Usage: endless_stacks CPU_SECONDS
#include <pthread.h>
#include <stdint.h>

#include "tests/workloads/workload.h"

enum { kThreads = 2, kDepth = 120 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static double cpu_seconds;

OWN_FRAME static void Work(void) {
  void* volatile block = malloc(4096);
  free(block);
  pthread_mutex_lock(&lock);
  Burn(20000);
  pthread_mutex_unlock(&lock);
}

static void Right(uint64_t path, int depth);

// The bits of `path` choose between left and right at each level.
OWN_FRAME static void Left(uint64_t path, int depth) {
  if (depth == 0) {
    Work();
  } else if ((path >> depth % 64 & 1) == 0) {
    Left(path, depth - 1);
  } else {
    Right(path, depth - 1);
  }
}

OWN_FRAME static void Right(uint64_t path, int depth) { Left(path, depth); }

static void* Wander(void* seed) {
  for (uint64_t path = (uintptr_t)seed; ThreadCpuSeconds() < cpu_seconds / kThreads;) {
    path = path * 6364136223846793005UL + 1442695040888963407UL;
    Left(path, kDepth);
  }
  return NULL;
}

int main(int argc, char** argv) {
  cpu_seconds = NumberArgument(argc, argv, 1);
  pthread_t threads[kThreads];
  for (uintptr_t i = 0; i < kThreads; i++) pthread_create(&threads[i], NULL, Wander, (void*)i);
  for (int i = 0; i < kThreads; i++) pthread_join(threads[i], NULL);
  puts("done");
  fflush(stdout);
  while (getchar() != EOF) continue;
  return Report(true, "threads=%d", kThreads);
}
