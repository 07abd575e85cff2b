// Three threads load, call and unload system libraries, or one of them libthrow_storm.so.
// Usage: dlopen_storm CPU_SECONDS_EACH [PATH_OF_THAT_LIBRARY]
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

#include "tests/workloads/workload.h"

typedef unsigned long (*Crc32)(unsigned long, const unsigned char*, unsigned);

enum { kThreads = 3 };
static double budget;
static atomic_long loads, errors, cpu_micros;

OWN_FRAME static void* Churn(void* name) {
  static const unsigned char kZeros[16384];
  while (errors == 0 && ThreadCpuSeconds() < budget) {
    void* library = dlopen(name, RTLD_NOW);
    if (library == NULL) {
      errors++;
      break;
    }
    const Crc32 crc32 = (Crc32)dlsym(library, "crc32");
    if (crc32 != NULL && crc32(0, kZeros, sizeof kZeros) != 0xab54d286) errors++;
    bool (*const throw_and_catch)(void) = (bool (*)(void))dlsym(library, "ThrowAndCatch");
    if (throw_and_catch != NULL && !throw_and_catch()) errors++;
    if (dlclose(library) != 0) errors++;
    loads++;
  }
  cpu_micros += (long)(ThreadCpuSeconds() * 1e6);
  return NULL;
}

int main(int argc, char** argv) {
  budget = NumberArgument(argc, argv, 1);
  char* names[kThreads] = {"libz.so.1", "libresolv.so.2", argc > 2 ? argv[2] : "libanl.so.1"};
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; i++) pthread_create(&threads[i], NULL, Churn, names[i]);
  for (int i = 0; i < kThreads; i++) pthread_join(threads[i], NULL);
  return Report(errors == 0, "loads=%ld errors=%ld cpu_ms=%.1f", (long)loads, (long)errors,
                (double)cpu_micros / 1e3 + ThreadCpuSeconds() * 1e3);
}
