// Allocates known amounts from known call sites.
// Usage: malloc_mix sizes MIB_EACH | periodic PERIOD ROUNDS | leak | restarts COUNT |
//                   plugin LIBRARY [FUNCTION]
// sizes: blocks of 16 B to 1 MiB, on two threads.
// periodic: three sites take strict turns, and each round of them adds up to PERIOD bytes.
// leak: leaks once, then allocates and frees far more, until its input ends.
// restarts: starts and stops the preloaded library under two threads that resize and free, which
//           are still running at exit; leaks in the last recording.
// plugin: loads a library, calls a function of it, and waits until its input ends.
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

enum { kKiB = 1024, kMiB = 1024 * 1024 };

static _Thread_local void* volatile block;

#define SITE(name)                                        \
  OWN_FRAME static void name(size_t size, size_t bytes) { \
    for (size_t done = 0; done < bytes; done += size) {   \
      block = malloc(size);                               \
      free(block);                                        \
    }                                                     \
  }
SITE(Tiny)
SITE(Small)
SITE(Medium)
SITE(Large)
SITE(Huge)

OWN_FRAME static void Leak(size_t size, size_t bytes) {
  for (size_t done = 0; done < bytes; done += size) block = malloc(size);
}

static void* AllocateSizes(void* mib) {
  for (size_t round = 0; round < *(size_t*)mib; round += 2) {
    Tiny(16, kMiB);
    Small(256, kMiB);
    Medium(4 * kKiB, kMiB);
    Large(64 * kKiB, kMiB);
    Huge(kMiB, kMiB);
  }
  return NULL;
}

static int Sizes(size_t mib) {
  pthread_t other;
  if (pthread_create(&other, NULL, AllocateSizes, &mib) != 0) return Report(false, "no thread");
  AllocateSizes(&mib);
  pthread_join(other, NULL);
  return Report(true, "each=%zu", mib * kMiB);
}

static int Periodic(size_t period, size_t rounds) {
  const size_t eighth = period / 8;
  for (size_t round = 0; round < rounds; round++) {
    Small(eighth / 64, eighth);
    Medium(eighth, 2 * eighth);
    Large(5 * eighth, 5 * eighth);
  }
  return Report(true, "eighth=%zu", eighth * rounds);
}

static bool InputEndsWithin(int milliseconds) {
  struct pollfd input = {.fd = 0, .events = POLLIN};
  return poll(&input, 1, milliseconds) > 0;
}

static int LeakThenChurn(void) {
  const size_t leaked = 32 * kMiB;
  Leak(512, leaked);
  while (!InputEndsWithin(20)) Large(64 * kKiB, 8 * kMiB);
  return Report(true, "leaked=%zu", leaked);
}

OWN_FRAME static void* Resize(void* unused) {
  for (size_t i = 0;; i++) {
    block = realloc(malloc(100), 1 + i % 5000);
    free(block);
    if (i % 256 == 0) usleep(100);
  }
  return unused;
}

static int Restarts(size_t count) {
  int (*enter)(int, const char*, void*) = dlsym(RTLD_DEFAULT, "libprof_instance_v1");
  pthread_t thread;
  for (int i = 0; i < 2; i++) pthread_create(&thread, NULL, Resize, NULL);
  for (size_t i = 0; i < count; i++) {
    enter(0, "stop", NULL);
    enter(0, "start,quiet,nativemem=4k,live,total,file=last.collapsed", NULL);
    usleep(5000);
  }
  Leak(kMiB, kMiB);
  return Report(true, "leaked=%d", kMiB);
}

static int Plugin(const char* path, const char* function) {
  const bool had_runtime = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD) != NULL;
  void* library = dlopen(path, RTLD_LAZY);
  if (library == NULL || had_runtime) return Report(false, "cannot load it afresh");
  const int status = function ? ((int (*)(void))dlsym(library, function))() : Report(true, "-");
  while (!InputEndsWithin(-1)) {
  }
  return status;
}

int main(int argc, char** argv) {
  const char* mode = Argument(argc, argv, 1);
  if (Equal(mode, "leak")) return LeakThenChurn();
  if (Equal(mode, "plugin")) return Plugin(Argument(argc, argv, 2), argv[3]);
  const size_t amount = (size_t)NumberArgument(argc, argv, 2);
  if (Equal(mode, "sizes")) return Sizes(amount);
  if (Equal(mode, "restarts")) return Restarts(amount);
  return Periodic(amount, (size_t)NumberArgument(argc, argv, 3));
}
