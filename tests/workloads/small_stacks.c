// Computes and allocates with little stack to spare. Usage: small_stacks KIND
// thread: in a thread of the least size, with 2 KiB of it left.
// coroutine: in coroutines of 2 KiB, each just above memory that must stay as it is.
// altstack BYTES: with an alternate signal stack of that size, which its own handler must run on.
#include <alloca.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <ucontext.h>

#include "tests/workloads/workload.h"

enum { kRoom = 2048, kCanary = 32768, kCoroutines = 4, kMark = 0x5a };

static struct {
  char canary[kCanary];
  char stack[16384];
} areas[kCoroutines];
static ucontext_t scheduler, coroutines[kCoroutines];
static int current;
static void* volatile kept;
static char* volatile handler_ran_at;

OWN_FRAME static void Step(void) {
  Burn(200000);
  kept = malloc(100000);
  free(kept);
}

OWN_FRAME static void Work(void) {
  while (ThreadCpuSeconds() < 0.3) Step();
}

OWN_FRAME static void Coroutine(void) {
  while (true) {
    Step();
    swapcontext(&coroutines[current], &scheduler);
  }
}

static void RunCoroutines(void) {
  for (int i = 0; i < kCoroutines; i++) {
    getcontext(&coroutines[i]);
    coroutines[i].uc_stack = (stack_t){.ss_sp = areas[i].stack, .ss_size = kRoom};
    makecontext(&coroutines[i], Coroutine, 0);
  }
  for (; ThreadCpuSeconds() < 0.3; current = (current + 1) % kCoroutines) {
    swapcontext(&scheduler, &coroutines[current]);
  }
}

OWN_FRAME static void* Cramped(void* cpu_seconds) {
  pthread_attr_t attributes;
  void* bottom = NULL;
  size_t size = 0;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, &bottom, &size);
  kept = alloca((char*)__builtin_frame_address(0) - (char*)bottom - kRoom);
  Work();
  *(double*)cpu_seconds = ThreadCpuSeconds();
  return NULL;
}

static void OnSignal(int signo) {
  (void)signo;
  handler_ran_at = __builtin_frame_address(0);
}

static bool RunWithAlternateStack(size_t size) {
  const stack_t own = {.ss_sp = areas[0].stack, .ss_size = size};
  stack_t before;
  stack_t during;
  stack_t after;
  if (sigaltstack(&own, &before) != 0) return false;
  Work();
  bool handler_ran_there = true;
  if (size >= 8192) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = OnSignal, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    handler_ran_there = (uintptr_t)handler_ran_at - (uintptr_t)own.ss_sp < size;
  }
  sigaltstack(&before, &during);
  sigaltstack(NULL, &after);
  return handler_ran_there && before.ss_flags == SS_DISABLE && after.ss_flags == SS_DISABLE &&
         during.ss_sp == own.ss_sp && during.ss_size == size && during.ss_flags == 0;
}

int main(int argc, char** argv) {
  const char* kind = Argument(argc, argv, 1);
  memset(areas, kMark, sizeof areas);
  Step();  // The allocator's first call needs more stack.
  bool good = true;
  double thread_seconds = 0;
  if (Equal(kind, "coroutine")) RunCoroutines();
  if (Equal(kind, "altstack")) good = RunWithAlternateStack((size_t)NumberArgument(argc, argv, 2));
  if (Equal(kind, "thread")) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    pthread_t thread;
    good = pthread_create(&thread, &attributes, Cramped, &thread_seconds) == 0 &&
           pthread_join(thread, NULL) == 0;
  }
  int overwritten = 0;
  for (int i = 0; i < kCoroutines * kCanary; i++) {
    overwritten += areas[i / kCanary].canary[i % kCanary] != kMark;
  }
  return Report(good && overwritten == 0, "overwritten=%d cpu_ms=%.1f", overwritten,
                (thread_seconds + ThreadCpuSeconds()) * 1e3);
}
