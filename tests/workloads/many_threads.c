// Keeps 2,000 threads alive while every fortieth in turn computes for 20 ms, and checks that it can
// still open nearly as many files as its limit allows. Usage: many_threads
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

enum { kThreads = 2000, kWorkEvery = 40 };

static struct Thread {
  pthread_t handle;
  sem_t turn;
  double seconds, cpu_seconds;
} threads[kThreads];
static sem_t done;
static volatile bool ending;

OWN_FRAME static void Compute(struct Thread* thread) {
  const double start = ThreadCpuSeconds();
  BurnUntil(start + 0.02);
  thread->cpu_seconds = ThreadCpuSeconds() - start;
}

OWN_FRAME static void* Serve(void* argument) {
  struct Thread* thread = argument;
  const double start = WallSeconds();
  while (sem_wait(&thread->turn) == 0 && !ending) {
    Compute(thread);
    sem_post(&done);
  }
  thread->seconds = WallSeconds() - start;
  return NULL;
}

int main(void) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, (size_t)128 << 10);
  sem_init(&done, 0, 0);
  for (int i = 0; i < kThreads; i++) {
    sem_init(&threads[i].turn, 0, 0);
    if (pthread_create(&threads[i].handle, &attributes, Serve, &threads[i]) != 0) {
      return Report(false, "threads=%d", i);
    }
  }
  for (int i = kWorkEvery - 1; i < kThreads; i += kWorkEvery) {
    sem_post(&threads[i].turn);
    sem_wait(&done);
  }

  struct rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  rlim_t files = 0;
  while (files < limit.rlim_cur && open("/dev/null", O_RDONLY) >= 0) files++;
  usleep(300000);

  ending = true;
  struct Thread sum = {0};
  for (int i = 0; i < kThreads; i++) sem_post(&threads[i].turn);
  for (int i = 0; i < kThreads; i++) {
    pthread_join(threads[i].handle, NULL);
    sum.seconds += threads[i].seconds;
    sum.cpu_seconds += threads[i].cpu_seconds;
  }
  return Report(files + 16 > limit.rlim_cur, "files=%d work_ms=%.1f thread_ms=%.0f", (int)files,
                sum.cpu_seconds * 1e3, sum.seconds * 1e3);
}
