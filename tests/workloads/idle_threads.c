// Many threads that wait in Idle, and the CPU that the process uses meanwhile. With BRIEF_SECONDS,
// each thread wakes once and waits that long in WaitBriefly. The wake-ups are spread over a second,
// and the last wait is over two seconds before the threads end.
// Usage: idle_threads SECONDS THREADS [BRIEF_SECONDS]
#include <pthread.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

enum { kMostThreads = 20000 };

static struct Thread {
  pthread_t handle;
  double wake_at, seconds, brief_seconds;
} threads[kMostThreads];
static pthread_barrier_t finished;
static double brief;

static void SleepUntil(double when) {
  const double left = when - WallSeconds();
  if (left > 0) usleep((useconds_t)(left * 1e6));
}

OWN_FRAME static void WaitBriefly(struct Thread* thread) {
  const double start = WallSeconds();
  SleepUntil(start + brief);
  thread->brief_seconds = WallSeconds() - start;
}

OWN_FRAME static void* Idle(void* argument) {
  struct Thread* thread = argument;
  const double start = WallSeconds();
  if (brief > 0) {
    SleepUntil(thread->wake_at);
    WaitBriefly(thread);
  }
  pthread_barrier_wait(&finished);
  thread->seconds = WallSeconds() - start;
  return NULL;
}

int main(int argc, char** argv) {
  const double seconds = NumberArgument(argc, argv, 1);
  const int count = (int)NumberArgument(argc, argv, 2);
  if (count > kMostThreads) return Report(false, "most_threads=%d", kMostThreads);
  brief = argc > 3 ? NumberArgument(argc, argv, 3) : 0;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, (size_t)256 << 10);
  pthread_barrier_init(&finished, NULL, count + 1);
  const double first_wake_at = WallSeconds() + seconds - brief - 3;
  for (int i = 0; i < count; ++i) {
    threads[i].wake_at = first_wake_at + (double)i / count;
    if (pthread_create(&threads[i].handle, &attributes, Idle, &threads[i]) != 0) {
      return Report(false, "threads=%d", i);
    }
  }

  const double start = WallSeconds();
  const double cpu_start = Seconds(CLOCK_PROCESS_CPUTIME_ID);
  SleepUntil(start + seconds);
  const double load = (Seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu_start) / (WallSeconds() - start);

  pthread_barrier_wait(&finished);
  struct Thread sum = {0};
  for (int i = 0; i < count; ++i) {
    pthread_join(threads[i].handle, NULL);
    sum.seconds += threads[i].seconds;
    sum.brief_seconds += threads[i].brief_seconds;
  }
  return Report(true, "cpu_percent=%.3f thread_ms=%.0f brief_ms=%.0f", load * 100,
                sum.seconds * 1e3, sum.brief_seconds * 1e3);
}
