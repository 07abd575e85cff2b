// Threads that give a profiler far too much to do, and then a calm. `alloc` allocates without rest,
// `lock` fights over one mutex, and `wake` works and sleeps by turns, at half a core in all.
// Reports what the threads did, and the process's CPU time for each round after the first seconds.
// Usage: storms alloc|lock|wake THREADS SECONDS SETTLING-SECONDS CALM-SECONDS
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

enum { kBlockBytes = 16 * 1024, kHoldRounds = 1500, kWakeRounds = 30000, kMicrosPerWake = 120 };

struct Worker {
  _Alignas(64) atomic_long rounds;
  pthread_t thread;
  double waited;
  double lived;
  double cpu;
};

static void (*take_turn)(struct Worker*);
static atomic_bool stopping;
static pthread_mutex_t contested = PTHREAD_MUTEX_INITIALIZER;
static int thread_count;

OWN_FRAME static void Allocate(struct Worker* worker) {
  (void)worker;
  char* const block = malloc(kBlockBytes);
  memset(block, 1, kBlockBytes);
  __asm__ volatile("" : : "r"(block) : "memory");
  free(block);
}

OWN_FRAME static void Fight(struct Worker* worker) {
  const double before = WallSeconds();
  pthread_mutex_lock(&contested);
  worker->waited += WallSeconds() - before;
  Burn(kHoldRounds);
  pthread_mutex_unlock(&contested);
  Burn(kHoldRounds / 2);
}

OWN_FRAME static void Wake(struct Worker* worker) {
  unsigned seed = (unsigned)(size_t)worker + (unsigned)atomic_load(&worker->rounds) * 7919U;
  usleep((unsigned)thread_count * (unsigned)(kMicrosPerWake / 2 + rand_r(&seed) % kMicrosPerWake));
  Burn(kWakeRounds);
}

OWN_FRAME static void* Storm(void* own) {
  struct Worker* const worker = own;
  const double born = WallSeconds();
  for (long round = 1; !atomic_load(&stopping); round++) {
    take_turn(worker);
    atomic_store_explicit(&worker->rounds, round, memory_order_relaxed);
  }
  worker->lived = WallSeconds() - born;
  worker->cpu = ThreadCpuSeconds();
  return NULL;
}

static double RoundsOf(struct Worker* workers) {
  double rounds = 0;
  for (int i = 0; i < thread_count; i++) rounds += (double)atomic_load(&workers[i].rounds);
  return rounds;
}

static void Sleep(double seconds) { usleep((useconds_t)(seconds * 1e6)); }

int main(int argc, char** argv) {
  const char* const kind = Argument(argc, argv, 1);
  take_turn = Equal(kind, "alloc") ? Allocate : Equal(kind, "lock") ? Fight : Wake;
  thread_count = (int)NumberArgument(argc, argv, 2);
  const double settling = NumberArgument(argc, argv, 4);
  const size_t bytes = thread_count * sizeof(struct Worker);
  struct Worker* const workers = memset(aligned_alloc(_Alignof(struct Worker), bytes), 0, bytes);
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, (size_t)128 * 1024);
  for (int i = 0; i < thread_count; i++) {
    if (pthread_create(&workers[i].thread, &small, Storm, &workers[i]) != 0)
      exit(Report(false, "only %d threads", i));
  }

  Sleep(settling);
  double settled_rounds = -RoundsOf(workers);
  double settled_cpu = -Seconds(CLOCK_PROCESS_CPUTIME_ID);
  Sleep(NumberArgument(argc, argv, 3) - settling);
  settled_rounds += RoundsOf(workers);
  settled_cpu += Seconds(CLOCK_PROCESS_CPUTIME_ID);
  atomic_store(&stopping, true);

  struct Worker all = {0};
  for (int i = 0; i < thread_count; i++) {
    pthread_join(workers[i].thread, NULL);
    all.waited += workers[i].waited;
    all.lived += workers[i].lived;
    all.cpu += workers[i].cpu;
  }
  const double rounds = RoundsOf(workers);
  free(workers);
  Sleep(NumberArgument(argc, argv, 5));
  return Report(true, "bytes=%.0f waited_ns=%.0f lived_ns=%.0f used_ns=%.0f round_ns=%.1f",
                rounds * kBlockBytes, all.waited * 1e9, all.lived * 1e9, all.cpu * 1e9,
                settled_cpu * 1e9 / settled_rounds);
}
