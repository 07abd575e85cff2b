// Threads that wait in frames of many shapes, built with frame pointers. The wait itself saves no
// register, and the frames' unused space is full of old return addresses.
// Usage: framed_waits SECONDS
#include <alloca.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

static struct timespec duration;
static volatile long sink = 1;

// Is followed by a store, so that it is no tail call.
#define WAIT() (sink += syscall(SYS_nanosleep, &duration, NULL))

OWN_FRAME static void Litter(int depth) {  // NOLINT(misc-no-recursion)
  if (depth > 0) Litter(depth - 1);
  sink += 0;
}

OWN_FRAME static void Keep(void* space) { __asm__ volatile("" : : "r"(space) : "memory"); }

OWN_FRAME static void Plain(void) { WAIT(); }

OWN_FRAME static void Roomy(void) {
  char unused[3000];
  Keep(unused);
  WAIT();
}

OWN_FRAME static void Growing(void) {
  Keep(alloca(sink * 2000));
  WAIT();
}

OWN_FRAME static void Aligned(void) {
  _Alignas(256) char unused[512];
  Keep(unused);
  WAIT();
}

OWN_FRAME static void Pushing(void) {
  char unused[200];
  Keep(unused);
  sink += syscall(SYS_nanosleep, &duration, NULL, 1L, 2L, 3L, 4L, 5L, 6L, 7L);
}

OWN_FRAME static void Forwarding(void) { Growing(); }

#define CALLER(name, call)                    \
  OWN_FRAME static void* name(void* unused) { \
    Litter(400);                              \
    call;                                     \
    sink += 0;                                \
    return unused;                            \
  }

static void (*volatile roomy)(void) = Roomy;
static void (*volatile growing)(void) = Growing;

CALLER(CallPlain, Plain())
CALLER(CallRoomy, Roomy())
CALLER(CallGrowing, Growing())
CALLER(CallAligned, Aligned())
CALLER(CallPushing, Pushing())
CALLER(CallTail, Forwarding())
CALLER(CallRoomyPointer, roomy())
CALLER(CallGrowingPointer, growing())

int main(int argc, char** argv) {
  static void* (*const kCallers[])(void*) = {CallPlain,        CallRoomy,         CallGrowing,
                                             CallAligned,      CallPushing,       CallTail,
                                             CallRoomyPointer, CallGrowingPointer};
  enum { kCount = sizeof kCallers / sizeof *kCallers };
  const long nanos = (long)(NumberArgument(argc, argv, 1) * 1e9);
  duration = (struct timespec){nanos / 1000000000, nanos % 1000000000};
  pthread_t threads[kCount];
  for (int i = 0; i < kCount; ++i) pthread_create(&threads[i], NULL, kCallers[i], NULL);
  for (int i = 0; i < kCount; ++i) pthread_join(threads[i], NULL);
  return Report(sink == 1, "threads=%d", kCount);
}
