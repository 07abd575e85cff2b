// Uses every kind of pthread lock, rightly and wrongly, and prints each result with errno. The line
// must be the same with and without the profiler.
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

static char results[4096];
static size_t results_size;
static sem_t held;

static const struct timespec kPast = {1, 0};
static const struct timespec kBadNanos = {1, -1};

static void Note(int result) {
  results_size +=
      snprintf(results + results_size, sizeof results - results_size, "%d/%d,", result, errno);
}
#define NOTE(call) (errno = EDOM, Note(call))

static pthread_mutex_t* NewMutex(int type, int robust, int protocol) {
  pthread_mutex_t* mutex =
      mmap(NULL, sizeof *mutex, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, type);
  pthread_mutexattr_setrobust(&attributes, robust);
  pthread_mutexattr_setprotocol(&attributes, protocol);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  return pthread_mutex_init(mutex, &attributes) == 0 ? mutex : NULL;
}

static void NoteAndRelease(pthread_mutex_t* mutex, int result) {
  Note(result);
  if (result == 0) pthread_mutex_unlock(mutex);
}

static void* TryDeadlines(void* mutex) {
  errno = EDOM;
  NoteAndRelease(mutex, pthread_mutex_timedlock(mutex, &kPast));
  NoteAndRelease(mutex, pthread_mutex_timedlock(mutex, &kBadNanos));
  NoteAndRelease(mutex, pthread_mutex_clocklock(mutex, CLOCK_REALTIME, &kPast));
  NoteAndRelease(mutex, pthread_mutex_clocklock(mutex, CLOCK_THREAD_CPUTIME_ID, &kPast));
  return NULL;
}

static pthread_t Start(void* (*body)(void*), void* argument) {
  pthread_t thread;
  pthread_create(&thread, NULL, body, argument);
  return thread;
}

static void* HoldAndDie(void* mutex) {
  pthread_mutex_lock(mutex);
  sem_post(&held);
  usleep(3000);
  return NULL;
}

OWN_FRAME static void UseMutex(int type, int robust, int protocol) {
  pthread_mutex_t* mutex = NewMutex(type, robust, protocol);
  if (mutex == NULL) return;
  TryDeadlines(mutex);
  const int locked = pthread_mutex_lock(mutex);
  NOTE(locked);
  if (locked != 0) return;  // Raising the priority needs a privilege.
  if (type == PTHREAD_MUTEX_RECURSIVE || type == PTHREAD_MUTEX_ERRORCHECK) {
    NoteAndRelease(mutex, pthread_mutex_lock(mutex));
  }
  pthread_join(Start(TryDeadlines, mutex), NULL);
  NOTE(pthread_mutex_unlock(mutex));
  if (robust != PTHREAD_MUTEX_ROBUST) return;

  for (int repair = 1; repair >= 0; --repair) {
    const pthread_t holder = Start(HoldAndDie, mutex);
    sem_wait(&held);
    NOTE(pthread_mutex_lock(mutex));
    if (repair) NOTE(pthread_mutex_consistent(mutex));
    NOTE(pthread_mutex_unlock(mutex));
    pthread_join(holder, NULL);
  }
  NOTE(pthread_mutex_lock(mutex));
  NOTE(pthread_mutex_lock(mutex));
}

static void NoteAndReleaseRwlock(pthread_rwlock_t* rwlock, int result) {
  Note(result);
  if (result == 0) pthread_rwlock_unlock(rwlock);
}

static void* TryRwlockDeadlines(void* rwlock) {
  const struct timespec* const deadlines[] = {&kPast, &kBadNanos};
  const clockid_t clocks[] = {CLOCK_MONOTONIC, CLOCK_THREAD_CPUTIME_ID};
  errno = EDOM;
  for (int i = 0; i < 2; ++i) {
    NoteAndReleaseRwlock(rwlock, pthread_rwlock_timedrdlock(rwlock, deadlines[i]));
    NoteAndReleaseRwlock(rwlock, pthread_rwlock_timedwrlock(rwlock, deadlines[i]));
    NoteAndReleaseRwlock(rwlock, pthread_rwlock_clockrdlock(rwlock, clocks[i], &kPast));
    NoteAndReleaseRwlock(rwlock, pthread_rwlock_clockwrlock(rwlock, clocks[i], &kPast));
  }
  return NULL;
}

static void* Write(void* rwlock) {
  pthread_rwlock_wrlock(rwlock);
  pthread_rwlock_unlock(rwlock);
  return NULL;
}

static void UseRwlock(int kind) {
  pthread_rwlock_t rwlock;
  pthread_rwlockattr_t attributes;
  pthread_rwlockattr_init(&attributes);
  pthread_rwlockattr_setkind_np(&attributes, kind);
  pthread_rwlock_init(&rwlock, &attributes);
  TryRwlockDeadlines(&rwlock);
  NOTE(pthread_rwlock_wrlock(&rwlock));
  NOTE(pthread_rwlock_wrlock(&rwlock));
  NOTE(pthread_rwlock_rdlock(&rwlock));
  pthread_join(Start(TryRwlockDeadlines, &rwlock), NULL);
  pthread_rwlock_unlock(&rwlock);

  NOTE(pthread_rwlock_rdlock(&rwlock));
  const pthread_t writer = Start(Write, &rwlock);
  // Once the writer waits, a lock that prefers it admits no more readers.
  while (kind != PTHREAD_RWLOCK_PREFER_READER_NP && pthread_rwlock_tryrdlock(&rwlock) == 0) {
    pthread_rwlock_unlock(&rwlock);
    usleep(1000);
  }
  pthread_join(Start(TryRwlockDeadlines, &rwlock), NULL);
  pthread_rwlock_unlock(&rwlock);
  pthread_join(writer, NULL);
}

// Parent and child each wait for the other.
OWN_FRAME static void ShareWithChild(void) {
  pthread_mutex_t* mutex = NewMutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE);
  int pipe_ends[2];
  char byte = 0;
  if (pipe(pipe_ends) != 0) abort();
  pthread_mutex_lock(mutex);
  const pid_t child = fork();
  if (child == 0) {
    if (pthread_mutex_lock(mutex) != 0 || write(pipe_ends[1], &byte, 1) != 1) _exit(1);
    usleep(200000);
    _exit(pthread_mutex_unlock(mutex));
  }
  usleep(10000);
  pthread_mutex_unlock(mutex);
  if (read(pipe_ends[0], &byte, 1) != 1) abort();
  NOTE(pthread_mutex_lock(mutex));
  int status = -1;
  waitpid(child, &status, 0);
  NOTE(status);
}

static void* WaitForEver(void* mutex) {
  // NOLINTNEXTLINE(cert-pos47-c, concurrency-thread-canceltype-asynchronous): some hosts do.
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
  sem_post(&held);
  pthread_mutex_lock(mutex);
  return NULL;
}

// One waiter is cancelled, and another is still waiting when the process exits.
OWN_FRAME static void AbandonWaiters(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&mutex);
  const pthread_t cancelled = Start(WaitForEver, &mutex);
  sem_wait(&held);
  Start(WaitForEver, &mutex);
  sem_wait(&held);
  usleep(100000);
  void* result = NULL;
  pthread_cancel(cancelled);
  pthread_join(cancelled, &result);
  NOTE(result == PTHREAD_CANCELED);
}

int main(void) {
  const int types[] = {PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_ERRORCHECK,
                       PTHREAD_MUTEX_ADAPTIVE_NP};
  const int protocols[] = {PTHREAD_PRIO_NONE, PTHREAD_PRIO_INHERIT, PTHREAD_PRIO_PROTECT};
  sem_init(&held, 0, 0);
  for (int type = 0; type < 4; ++type) {
    for (int protocol = 0; protocol < 3; ++protocol) {
      UseMutex(types[type], PTHREAD_MUTEX_STALLED, protocols[protocol]);
      UseMutex(types[type], PTHREAD_MUTEX_ROBUST, protocols[protocol]);
    }
  }
  UseRwlock(PTHREAD_RWLOCK_PREFER_READER_NP);
  UseRwlock(PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
  ShareWithChild();
  AbandonWaiters();
  return Report(results_size < sizeof results, "%s", results);
}
