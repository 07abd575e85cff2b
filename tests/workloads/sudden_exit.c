// Ends with status 7 while its threads compute, allocate, contend and come and go.
// Usage: sudden_exit MICROSECONDS return|exit|_exit|quick_exit|handler
// All but the first end it from a new thread; the last calls exit() in a signal handler.
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

enum { kStatus = 7 };
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void* volatile kept;

static void* Task(void* unused) {
  void* block = malloc(300000);
  pthread_mutex_lock(&mutex);
  kept = block;
  Burn(20000);
  pthread_mutex_unlock(&mutex);
  free(block);
  return unused;
}

static void* Churn(void* unused) {
  for (pthread_t thread; pthread_create(&thread, NULL, Task, NULL) == 0; usleep(200)) {
    Task(NULL);
    pthread_join(thread, NULL);
  }
  return unused;
}

static void OnSignal(int signo) {
  (void)signo;
  exit(kStatus);  // NOLINT(bugprone-signal-handler): programs do.
}

static void* End(void* manner) {
  if (Equal(manner, "exit")) exit(kStatus);
  if (Equal(manner, "_exit")) _exit(kStatus);
  if (Equal(manner, "quick_exit")) quick_exit(kStatus);
  signal(SIGUSR1, OnSignal);
  raise(SIGUSR1);
  abort();
}

int main(int argc, char** argv) {
  pthread_t thread;
  for (int i = 0; i < 3; i++) pthread_create(&thread, NULL, Churn, NULL);
  usleep((useconds_t)NumberArgument(argc, argv, 1));
  if (Equal(Argument(argc, argv, 2), "return")) return kStatus;
  pthread_create(&thread, NULL, End, argv[2]);
  pthread_join(thread, NULL);
  return 1;
}
