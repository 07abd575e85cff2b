// Waits for pthread locks, and times the waits itself.
//   lock_waits HOLD mutex|rwlock HOLD_MS ROUNDS: readers wait for a refresher that holds the lock,
//     while it does as HOLD says: sleep or compute. Between rounds it does the same without it.
//   lock_waits allocate ...: the same, sleeping, while readers free one another's memory.
//   lock_waits relay mutex HOLD_MS ROUNDS: every thread in turn sleeps inside the lock.
//   lock_waits forms: waits in each of the nine functions; the timed ones time out.
//   lock_waits idle: waits only on a condition variable, and takes free locks.
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

enum { kReaders = 3 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static bool use_rwlock;
static bool computes;
static bool allocates;
static double hold_seconds;
static int rounds;
static sem_t go;
static sem_t done;
static atomic_long waited_ns;

static void AddWaitSince(double start) { waited_ns += (long)((WallSeconds() - start) * 1e9); }
static void Unlock(void) {
  use_rwlock ? pthread_rwlock_unlock(&rwlock) : pthread_mutex_unlock(&mutex);
}

__attribute__((always_inline)) static inline void Spend(double seconds) {
  if (computes) {
    BurnUntil(ThreadCpuSeconds() + seconds);
  } else {
    usleep((useconds_t)(seconds * 1e6));
  }
}

OWN_FRAME static void ReadValue(void) {
  const double start = WallSeconds();
  use_rwlock ? pthread_rwlock_rdlock(&rwlock) : pthread_mutex_lock(&mutex);
  AddWaitSince(start);
  Unlock();
}

static void SwapBlocks(void) {
  static _Atomic(void*) shared;
  for (int i = 0; i < 100; ++i) free(atomic_exchange(&shared, malloc(100000)));
}

static void* Reader(void* unused) {
  for (int i = 0; i < rounds; ++i) {
    sem_wait(&go);
    ReadValue();
    if (allocates) SwapBlocks();
    sem_post(&done);
  }
  return unused;
}

OWN_FRAME static void RefreshInsideLock(void) {
  use_rwlock ? pthread_rwlock_wrlock(&rwlock) : pthread_mutex_lock(&mutex);
  for (int i = 0; i < kReaders; ++i) sem_post(&go);
  Spend(hold_seconds);
  Unlock();
}

OWN_FRAME static void WorkOutsideLock(void) {
  Spend(hold_seconds / 2);
  for (int i = 0; i < kReaders; ++i) sem_wait(&done);
}

OWN_FRAME static void SleepInsideLock(void) {
  const double start = WallSeconds();
  pthread_mutex_lock(&mutex);
  AddWaitSince(start);
  Spend(hold_seconds);
  pthread_mutex_unlock(&mutex);
}

static void* Relay(void* unused) {
  for (int i = 0; i < rounds; ++i) {
    SleepInsideLock();
    Spend(hold_seconds);
  }
  return unused;
}

static void Contend(bool relay) {
  pthread_t threads[kReaders];
  sem_init(&go, 0, 0);
  sem_init(&done, 0, 0);
  for (int i = 0; i < kReaders; ++i)
    pthread_create(&threads[i], NULL, relay ? Relay : Reader, NULL);
  for (int i = 0; i < rounds && !relay; ++i) {
    RefreshInsideLock();
    WorkOutsideLock();
  }
  for (int i = 0; i < kReaders; ++i) pthread_join(threads[i], NULL);
}

static const struct timespec* Soon(clockid_t clock) {
  static struct timespec deadline;
  const long ns = (long)((Seconds(clock) + 0.04) * 1e9);
  deadline = (struct timespec){ns / 1000000000, ns % 1000000000};
  return &deadline;
}

// Defines a function that makes one call, and reports how long that took.
#define TIMED(name, expected, call)                                    \
  OWN_FRAME static bool name(void) {                                   \
    const double start = WallSeconds();                                \
    const int result = call;                                           \
    fprintf(report, " " #name "=%.0f", (WallSeconds() - start) * 1e9); \
    return result == (expected);                                       \
  }

static FILE* report;
TIMED(MutexTimed, ETIMEDOUT, pthread_mutex_timedlock(&mutex, Soon(CLOCK_REALTIME)))
TIMED(MutexClock, ETIMEDOUT,
      pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, Soon(CLOCK_MONOTONIC)))
TIMED(ReadTimed, ETIMEDOUT, pthread_rwlock_timedrdlock(&rwlock, Soon(CLOCK_REALTIME)))
TIMED(ReadClock, ETIMEDOUT,
      pthread_rwlock_clockrdlock(&rwlock, CLOCK_MONOTONIC, Soon(CLOCK_MONOTONIC)))
TIMED(WriteTimed, ETIMEDOUT, pthread_rwlock_timedwrlock(&rwlock, Soon(CLOCK_REALTIME)))
TIMED(WriteClock, ETIMEDOUT,
      pthread_rwlock_clockwrlock(&rwlock, CLOCK_MONOTONIC, Soon(CLOCK_MONOTONIC)))
TIMED(MutexPlain, 0, pthread_mutex_lock(&mutex))
TIMED(ReadPlain, 0, pthread_rwlock_rdlock(&rwlock))
TIMED(WritePlain, 0, pthread_rwlock_wrlock(&rwlock))

static void* WaitInEachForm(void* good) {
  bool all =
      MutexTimed() && MutexClock() && ReadTimed() && ReadClock() && WriteTimed() && WriteClock();
  sem_post(&done);
  all &= MutexPlain();
  sem_post(&done);
  all &= ReadPlain();
  pthread_rwlock_unlock(&rwlock);
  sem_wait(&go);
  sem_post(&done);
  all &= WritePlain();
  *(bool*)good = all;
  return NULL;
}

static void LetWait(void) {
  sem_wait(&done);
  usleep(100000);
}

static int Forms(void) {
  static char text[512];
  report = fmemopen(text, sizeof text, "w");
  sem_init(&go, 0, 0);
  sem_init(&done, 0, 0);
  pthread_mutex_lock(&mutex);
  pthread_rwlock_wrlock(&rwlock);
  pthread_t waiter;
  bool good = false;
  pthread_create(&waiter, NULL, WaitInEachForm, &good);
  LetWait();
  pthread_mutex_unlock(&mutex);
  LetWait();
  pthread_rwlock_unlock(&rwlock);
  pthread_rwlock_rdlock(&rwlock);  // Readers leave no trace of who they are.
  sem_post(&go);
  LetWait();
  pthread_rwlock_unlock(&rwlock);
  pthread_join(waiter, NULL);
  fclose(report);
  return Report(good, "%s", text);
}

static int Idle(void) {
  pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  bool good = true;
  for (int i = 0; i < 5; ++i) {
    pthread_mutex_lock(&mutex);
    pthread_rwlock_rdlock(&rwlock);
    pthread_rwlock_rdlock(&rwlock);
    good &= pthread_cond_timedwait(&never, &mutex, Soon(CLOCK_REALTIME)) == ETIMEDOUT;
    pthread_rwlock_unlock(&rwlock);
    pthread_rwlock_unlock(&rwlock);
    pthread_mutex_unlock(&mutex);
  }
  return Report(good, "idle");
}

int main(int argc, char** argv) {
  const char* const mode = Argument(argc, argv, 1);
  if (Equal(mode, "forms")) return Forms();
  if (Equal(mode, "idle")) return Idle();
  computes = Equal(mode, "compute");
  allocates = Equal(mode, "allocate");
  use_rwlock = Equal(Argument(argc, argv, 2), "rwlock");
  hold_seconds = NumberArgument(argc, argv, 3) / 1e3;
  rounds = (int)NumberArgument(argc, argv, 4);
  Contend(Equal(mode, "relay"));
  return Report(true, "waited_ns=%ld", (long)waited_ns);
}
