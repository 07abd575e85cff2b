// A host for the release tests, which builds with any C library. Usage: host MODE [LIBRARY OPTIONS]
// With a library it loads that with dlopen, and starts it; for split, once the thread exists.
// split: burns 1.2 s in Most and Least, 3 to 1, on a thread with the default stack.
// allocate: takes 256 MiB through each allocator function. wait: waits for a lock and in a sleep.
// robust: takes over the mutex of a dead thread. rights: leaves root as libcap's users do.
// signal: handles its own SIGPROF. fork: burns in a child. linger: burns until its input ends.
#include <dlfcn.h>
#include <errno.h>
#include <linux/capability.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

enum { kBlock = 4096, kBlocks = 65536, kNobody = 65534 };

static void* volatile block;
static pthread_mutex_t mutex;
static sem_t go;
static volatile sig_atomic_t signals;

OWN_FRAME static void Most(double until) { BurnUntil(until); }
OWN_FRAME static void Least(double until) { BurnUntil(until); }

OWN_FRAME static void* Split(void* unused) {
  const double start = ThreadCpuSeconds();
  Most(start + 0.9);
  Least(start + 1.2);
  return unused;
}

static void* SplitWhenTold(void* unused) {
  while (sem_wait(&go) != 0) {
  }
  return Split(unused);
}

static void* Aligned(void) {
  void* result = NULL;
  return posix_memalign(&result, 64, kBlock) == 0 ? result : NULL;
}

#define SITE(name, call)                \
  OWN_FRAME static void name(void) {    \
    for (int i = 0; i < kBlocks; i++) { \
      block = call;                     \
      free(block);                      \
    }                                   \
  }
static char text[kBlock];
SITE(ByMalloc, malloc(kBlock))
SITE(ByCalloc, calloc(1, kBlock))
SITE(ByRealloc, realloc(malloc(1), kBlock))
SITE(ByPosixMemalign, Aligned())
SITE(ByAlignedAlloc, aligned_alloc(64, kBlock))
SITE(ByMemalign, memalign(64, kBlock))
SITE(ByStrdup, strdup(text))

static int Allocate(void) {
  memset(text, 'x', kBlock - 1);
  void (*const sites[])(void) = {ByMalloc,       ByCalloc,   ByRealloc, ByPosixMemalign,
                                 ByAlignedAlloc, ByMemalign, ByStrdup};
  for (size_t i = 0; i < sizeof sites / sizeof sites[0]; i++) sites[i]();
  return Report(true, "each=%d", kBlock * kBlocks);
}

static void MakeMutex(int robustness) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
  pthread_mutexattr_setrobust(&attributes, robustness);
  pthread_mutex_init(&mutex, &attributes);
}

OWN_FRAME static void* Waiter(void* seconds) {
  const double start = WallSeconds();
  pthread_mutex_lock(&mutex);
  *(double*)seconds = WallSeconds() - start;
  pthread_mutex_unlock(&mutex);
  return NULL;
}

OWN_FRAME static bool Holder(void) { return usleep(900000) == 0; }

static int Wait(void) {
  MakeMutex(PTHREAD_MUTEX_STALLED);
  pthread_mutex_lock(&mutex);
  double waited = 0;
  pthread_t waiter;
  pthread_create(&waiter, NULL, Waiter, &waited);
  const bool slept = Holder();
  pthread_mutex_unlock(&mutex);
  pthread_join(waiter, NULL);
  return Report(slept, "waited_ns=%.0f", waited * 1e9);
}

static void* DieHolding(void* unused) {
  pthread_mutex_lock(&mutex);
  return unused;
}

static int Robust(void) {
  MakeMutex(PTHREAD_MUTEX_ROBUST);
  pthread_t thread;
  pthread_create(&thread, NULL, DieHolding, NULL);
  pthread_join(thread, NULL);
  const int result = pthread_mutex_lock(&mutex);
  return Report(result == EOWNERDEAD, "result=%d", result);
}

static int Rights(void) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  const struct __user_cap_data_struct halves[2] = {{1U << CAP_SETGID, 1U << CAP_SETGID, 0}};
  const bool good = prctl(PR_SET_KEEPCAPS, 1) == 0 && setresuid(kNobody, kNobody, kNobody) == 0 &&
                    syscall(SYS_capset, &header, halves) == 0 &&
                    setresgid(kNobody, kNobody, kNobody) == 0;
  const int error = errno;
  Split(NULL);
  return Report(good, "errno=%d", error);
}

static void Count(int signo) { signals += signo != 0; }

static int Signal(void) {
  const struct sigaction action = {.sa_handler = Count};
  const int taken[] = {SIGPROF, SIGVTALRM, SIGTRAP};
  for (int i = 0; i < 3; i++) sigaction(taken[i], &action, NULL);
  Split(NULL);
  for (int i = 0; i < 3; i++) raise(taken[i]);
  return Report(signals == 3, "signals=%d", signals);
}

static int Fork(void) {
  const pid_t child = fork();
  if (child == 0) exit(Split(NULL) != NULL);
  int status = -1;
  waitpid(child, &status, 0);
  return Report(status == 0, "child=%d", child);
}

static int Linger(void) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");
  struct pollfd input = {.fd = 0, .events = POLLIN};
  while (poll(&input, 1, 5) <= 0) Most(ThreadCpuSeconds() + 0.02);
  return Report(true, "-");
}

static bool Load(const char* path, const char* options) {
  void* library = dlopen(path, RTLD_LAZY);
  if (library == NULL) return Report(false, "%s", dlerror()) == 0;
  const char* (*execute)(const char*, void*) = dlsym(library, "asprof_execute");
  const char* error = execute(options, NULL);
  return error == NULL || Report(false, "%s", error) == 0;
}

int main(int argc, char** argv) {
  const char* mode = Argument(argc, argv, 1);
  const bool splits = Equal(mode, "split");
  pthread_t early;
  sem_init(&go, 0, 0);
  if (splits) pthread_create(&early, NULL, SplitWhenTold, NULL);
  if (argc > 2 && !Load(argv[2], Argument(argc, argv, 3))) return 1;
  if (splits) return Report(sem_post(&go) == 0 && pthread_join(early, NULL) == 0, "-");
  if (Equal(mode, "allocate")) return Allocate();
  if (Equal(mode, "wait")) return Wait();
  if (Equal(mode, "robust")) return Robust();
  if (Equal(mode, "rights")) return Rights();
  if (Equal(mode, "signal")) return Signal();
  if (Equal(mode, "fork")) return Fork();
  return Linger();
}
