// One thread for each kind of blocking call, waiting 100 ms at a time. Fails on any EINTR or early
// return. With "setuid" it first gives up root, or failing that makes itself as private as that
// would. With "raw" one more thread waits in a system call that no hook can see.
// Usage: blocking_calls SECONDS [setuid [raw]]
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

enum { kNanosleep, kPoll, kSelect, kEpollWait, kSemTimedwait, kRecv, kKinds };
enum { kNobody = 65534 };

static struct Tally {
  int kind;
  long interrupted, early;
  double seconds;
} tallies[kKinds], raw_tally;
static double end;
static int epoll_fd, sockets[2], pipe_ends[2];
static sem_t semaphore;

OWN_FRAME static long WaitOnce(int kind) {
  struct timespec pause = {0, 100000000};
  struct epoll_event event;
  char byte = 0;
  switch (kind) {
    case kNanosleep:
      return nanosleep(&pause, NULL);
    case kPoll:
      return poll(&(struct pollfd){.fd = sockets[0], .events = POLLIN}, 1, 100);
    case kSelect:
      return select(0, NULL, NULL, NULL, &(struct timeval){0, 100000});
    case kEpollWait:
      return epoll_wait(epoll_fd, &event, 1, 100);
    case kRecv:
      return recv(sockets[0], &byte, 1, 0);
    default:
      clock_gettime(CLOCK_REALTIME, &pause);
      pause.tv_nsec += 100000000;
      pause.tv_sec += pause.tv_nsec / 1000000000;
      pause.tv_nsec %= 1000000000;
      return sem_timedwait(&semaphore, &pause);
  }
}

OWN_FRAME static void* Waiter(void* argument) {
  struct Tally* tally = argument;
  const double first = WallSeconds();
  while (WallSeconds() < end) {
    const double start = WallSeconds();
    tally->interrupted += WaitOnce(tally->kind) < 0 && errno == EINTR;
    tally->early += WallSeconds() - start < 0.09;  // A socket's timeout counts in whole ticks.
  }
  tally->seconds = WallSeconds() - first;
  return NULL;
}

static long TimesSlept(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

// A signal ends the first of its waits. The kernel restarts the second.
OWN_FRAME static void* RawWaiter(void* unused) {
  char byte = 0;
  const double first = WallSeconds();
#ifdef SYS_poll
  syscall(SYS_poll, NULL, 0, 1000);
#else
  syscall(SYS_ppoll, NULL, 0, &(struct timespec){.tv_sec = 1}, NULL, 0);
#endif
  const long slept = TimesSlept();
  syscall(SYS_read, pipe_ends[0], &byte, 1);
  raw_tally.interrupted = TimesSlept() - slept - 1;
  raw_tally.seconds = WallSeconds() - first;
  return unused;
}

int main(int argc, char** argv) {
  const double start = WallSeconds();
  end = start + NumberArgument(argc, argv, 1);
  if (argc > 2 && (geteuid() == 0 ? setuid(kNobody) : prctl(PR_SET_DUMPABLE, 0)) != 0) {
    return Report(false, "errno=%d", errno);
  }
  // Without root the hooks come only once a wait has been refused, so there must be one first.
  while (argc > 2 && getuid() != kNobody && WallSeconds() < start + 0.2) usleep(10000);
  epoll_fd = epoll_create1(0);
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0 || pipe(pipe_ends) != 0) return 1;
  setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 100000},
             sizeof(struct timeval));
  sem_init(&semaphore, 0, 0);

  pthread_t threads[kKinds];
  pthread_t raw;
  if (argc > 3) pthread_create(&raw, NULL, RawWaiter, NULL);
  for (int kind = 0; kind < kKinds; ++kind) {
    tallies[kind].kind = kind;
    pthread_create(&threads[kind], NULL, Waiter, &tallies[kind]);
  }
  struct Tally sum = {0};
  for (int kind = 0; kind < kKinds; ++kind) {
    pthread_join(threads[kind], NULL);
    sum.interrupted += tallies[kind].interrupted;
    sum.early += tallies[kind].early;
    sum.seconds += tallies[kind].seconds;
  }
  close(pipe_ends[1]);
  if (argc > 3) pthread_join(raw, NULL);
  return Report(sum.interrupted + sum.early == 0,
                "eintr=%ld early=%ld waiter_ms=%.0f main_ms=%.0f raw_wakes=%ld raw_ms=%.0f",
                sum.interrupted, sum.early, sum.seconds * 1e3, (WallSeconds() - start) * 1e3,
                raw_tally.interrupted, raw_tally.seconds * 1e3);
}
