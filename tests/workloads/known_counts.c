// Causes each of several events a known number of times, under functions of its own.
// Usage: known_counts COUNT [failed-exec|deaf], where the word says what it does first with all
// signals blocked, or that it leaves them so.
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

static long count;
volatile long watched;

OWN_FRAME static void Called(void) { Burn(1); }

OWN_FRAME static void CallsOnce(void) {
  for (long i = 0; i < count; i++) Called();
}

OWN_FRAME static void* CallsThrice(void* unused) {
  for (long i = 0; i < 3 * count; i++) Called();
  return unused;
}

OWN_FRAME static void Writes(void) {
  for (long i = 0; i < count; i++) watched = i;
}

OWN_FRAME static void Touches(volatile char* pages, long page_size) {
  for (long i = 0; i < count; i++) pages[i * page_size] = 1;
}

OWN_FRAME static void Sleeps(void) {
  for (long i = 0; i < count; i++) usleep(200);
}

OWN_FRAME static void AsksForParent(void) {
  for (long i = 0; i < count; i++) syscall(SYS_getppid);
}

int main(int argc, char** argv) {
  count = (long)NumberArgument(argc, argv, 1);
  const long page_size = sysconf(_SC_PAGESIZE);
  char* pages =
      mmap(NULL, count * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(pages, count * page_size, MADV_NOHUGEPAGE);
  sigset_t all;
  sigfillset(&all);
  if (sigismember(&all, SIGHUP) && argc > 2) sigprocmask(SIG_BLOCK, &all, NULL);
  if (argc > 2 && Equal(argv[2], "failed-exec")) {
    execv("/nonexistent", argv);
    sigprocmask(SIG_UNBLOCK, &all, NULL);
    sleep(2);
  }
  pthread_t thread;
  if (pthread_create(&thread, NULL, CallsThrice, NULL) != 0) return Report(false, "threads=0");
  CallsOnce();
  pthread_join(thread, NULL);
  Writes();
  Touches(pages, page_size);
  Sleeps();
  AsksForParent();
  return Report(true, "count=%ld", count);
}
