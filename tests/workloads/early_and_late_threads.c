// One thread exists before any library's constructor runs, and one starts well after main.
// Usage: early_and_late_threads CPU_SECONDS_EACH
#include <pthread.h>
#include <semaphore.h>

#include "tests/workloads/workload.h"

static pthread_t early_thread;
static sem_t main_reached;
static double budget;

OWN_FRAME static void* EarlyWork(void* unused) {
  while (sem_wait(&main_reached) != 0) continue;
  pthread_setname_np(pthread_self(), "early");
  BurnUntil(budget);
  return unused;
}

OWN_FRAME static void* LateWork(void* unused) {
  pthread_setname_np(pthread_self(), "late");
  BurnUntil(budget);
  return unused;
}

static void StartEarlyThread(void) {
  sem_init(&main_reached, 0, 0);
  if (pthread_create(&early_thread, NULL, EarlyWork, NULL) != 0) abort();
}
__attribute__((section(".preinit_array"),
               used)) static void (*const kPreinit)(void) = StartEarlyThread;

int main(int argc, char** argv) {
  budget = NumberArgument(argc, argv, 1);
  sem_post(&main_reached);
  pthread_join(early_thread, NULL);
  pthread_t late_thread;
  if (pthread_create(&late_thread, NULL, LateWork, NULL) != 0) abort();
  pthread_join(late_thread, NULL);
  return Report(true, "each_cpu_ms=%.1f", budget * 1e3);
}
