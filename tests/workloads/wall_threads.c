// Named threads that spend their time in known ways: "spinner" computes, "deaf" does so with every
// signal blocked, "sleeper-one" waits in FirstHalf and then in SecondHalf, and "churner" starts one
// short-lived thread after another. With "stall" the whole process is stopped for part of the time.
// Usage: wall_threads SECONDS [stall]
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

static double start, end, short_seconds;

OWN_FRAME static void Spin(void) {
  while (WallSeconds() < end) Burn(50000);
}

OWN_FRAME static void FirstHalf(void) { usleep((useconds_t)((end - start) / 2 * 1e6)); }

OWN_FRAME static void SecondHalf(void) {
  const double left = end - WallSeconds();
  if (left > 0) usleep((useconds_t)(left * 1e6));
}

OWN_FRAME static void* ShortLife(void* unused) {
  const double born = WallSeconds();
  usleep(7000);
  short_seconds += WallSeconds() - born;
  return unused;
}

OWN_FRAME static void Churn(void) {
  while (WallSeconds() < end) {
    pthread_t thread;
    pthread_create(&thread, NULL, ShortLife, NULL);
    pthread_join(thread, NULL);
  }
}

static void* Named(void* name) {
  pthread_setname_np(pthread_self(), name);
  if (Equal(name, "deaf")) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
  }
  if (Equal(name, "sleeper-one")) {
    FirstHalf();
    SecondHalf();
  } else if (Equal(name, "churner")) {
    Churn();
  } else {
    Spin();
  }
  return NULL;
}

static void Stall(void) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) {
    usleep(200000);
    kill(parent, SIGSTOP);
    usleep(400000);
    kill(parent, SIGCONT);
    _exit(0);
  }
  waitpid(child, NULL, 0);
}

int main(int argc, char** argv) {
  static char* const kNames[] = {"spinner", "deaf", "sleeper-one", "churner"};
  enum { kCount = sizeof kNames / sizeof *kNames };
  start = WallSeconds();
  end = start + NumberArgument(argc, argv, 1);
  pthread_t threads[kCount];
  for (int i = 0; i < kCount; ++i) pthread_create(&threads[i], NULL, Named, kNames[i]);
  if (argc > 2) Stall();
  for (int i = 0; i < kCount; ++i) pthread_join(threads[i], NULL);
  return Report(true, "ms=%.0f short_ms=%.0f", (WallSeconds() - start) * 1e3, short_seconds * 1e3);
}
