// Preloaded into an emulated JVM, this makes its main thread take samples at any instruction of
// generated code. The emulator by itself delivers signals only after branches. On a fast timer we
// put a breakpoint somewhere before the next branch, and from there send the profiler's own signal.
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

static const uint32_t kBreakpoint = 0xd4200000;
static const long kGapNs = 1500000;

static long (*real_syscall)(long, ...);
static pid_t thread;
static siginfo_t sample;
static timer_t timer;
static uint32_t* place;
static uint32_t displaced;
static unsigned seed = 1;

static void Write(uint32_t* at, uint32_t word) {
  *at = word;
  __builtin___clear_cache((char*)at, (char*)(at + 1));
}

// While there is a breakpoint, samples are held back: they would see it in place of the code.
static void RemoveBreakpoint(ucontext_t* context) {
  uint32_t* const at = place;
  if (at == NULL) return;
  if (*at == kBreakpoint) Write(at, displaced);
  place = NULL;
  sigdelset(&context->uc_sigmask, sample.si_signo);
}

// Branches, traps and system calls; not hints and barriers.
static bool EndsBlock(uint32_t word) {
  return word >> 16 == 0 || ((word & 0x1c000000) == 0x14000000 && word >> 24 != 0xd5);
}

static void OnTimer(int signo, siginfo_t* info, void* context) {
  RemoveBreakpoint(context);
  uint32_t* const pc = (uint32_t*)((ucontext_t*)context)->uc_mcontext.pc;
  struct dl_find_object object;
  if (info->si_code == SI_TIMER && _dl_find_object(pc, &object) != 0) {
    int length = 0;
    while (!EndsBlock(pc[length])) ++length;
    // A block that ends in a trap may be the emulator's return from a signal, which is read-only.
    if (pc[length] >> 24 != 0xd4 && pc[length] >> 16 != 0) {
      place = pc + rand_r(&seed) % (length + 1);
      displaced = *place;
      Write(place, kBreakpoint);
      sigaddset(&((ucontext_t*)context)->uc_sigmask, sample.si_signo);
    }
  }
  timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = kGapNs}, NULL);
}

// The sample's signal is blocked here, and so arrives at the instruction that was displaced.
// Another thread that runs into the breakpoint only waits for it to go.
static void OnBreakpoint(int signo, siginfo_t* info, void* context) {
  if (gettid() != thread) return;
  RemoveBreakpoint(context);
  timer_settime(timer, 0, &(struct itimerspec){0}, NULL);
  real_syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, sample.si_signo, &sample);
  raise(SIGRTMIN + 1);  // Starts the next gap after the sample, however long that takes.
}

static void Begin(const struct sigevent* profilers) {
  thread = gettid();
  sample.si_signo = profilers->sigev_signo;
  sample.si_code = SI_TIMER;
  sample.si_value = profilers->sigev_value;
  struct sigaction action = {.sa_sigaction = OnBreakpoint, .sa_flags = SA_SIGINFO | SA_RESTART};
  sigfillset(&action.sa_mask);
  sigdelset(&action.sa_mask, SIGSEGV);
  sigaction(SIGTRAP, &action, NULL);
  action.sa_sigaction = OnTimer;
  sigaction(SIGRTMIN + 1, &action, NULL);
  struct sigevent own = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN + 1};
  own._sigev_un._tid = thread;
  if (timer_create(CLOCK_MONOTONIC, &own, &timer) != 0) abort();
  timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = kGapNs}, NULL);
}

// The profiler starts on the JVM's main thread, and makes its timers by this function.
long syscall(long number, ...) {
  if (real_syscall == NULL) real_syscall = dlsym(RTLD_NEXT, "syscall");
  long words[6];
  va_list list;
  va_start(list, number);
  for (int i = 0; i < 6; ++i) words[i] = va_arg(list, long);
  va_end(list);
  const struct sigevent* event = (const struct sigevent*)words[1];
  if (number == SYS_timer_create && thread == 0 && event != NULL &&
      event->sigev_notify == SIGEV_THREAD_ID && event->_sigev_un._tid == gettid()) {
    Begin(event);
  }
  return real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
