// Rare but lawful things to do, each of which ends with a status of its own. Usage: corners NAME
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <threads.h>

#include "tests/workloads/filters.h"
#include "tests/workloads/workload.h"

enum { kWell = 7, kClone3 = 435, kNobody = 65534 };

static int InChild(int (*body)(void)) {
  const pid_t child = fork();
  if (child == 0) _exit(body());
  int status = 0;
  return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

static void InThread(void* (*body)(void*), void* argument) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, body, argument) != 0) abort();
  pthread_join(thread, NULL);
}

static void* WorkWithSmallSignalStack(void* unused) {
  char* const pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  sigaltstack(&(stack_t){.ss_sp = pages + 4096, .ss_size = 2048}, NULL);
  BurnUntil(0.25);
  return unused;
}

static int StartSmallThread(void) {
  InThread(WorkWithSmallSignalStack, NULL);
  return kWell;
}

static int SmallStackInChild(void) { return InChild(StartSmallThread); }

static int WorkAsC11Thread(void* unused) { return WorkWithSmallSignalStack(unused) != NULL; }

static int SmallStackInC11Thread(void) {
  thrd_t thread;
  if (thrd_create(&thread, WorkAsC11Thread, NULL) != thrd_success) return 1;
  return thrd_join(thread, NULL) == thrd_success ? kWell : 1;
}

static atomic_bool in_loader;

static int Dawdle(struct dl_phdr_info* object, size_t size, void* unused) {
  in_loader = object != NULL && size > 0 && unused == NULL;
  return poll(NULL, 0, 400) == 0;
}

static void* HoldLoader(void* unused) {
  dl_iterate_phdr(Dawdle, NULL);
  return unused;
}

static int ChangeGroup(void) { return setgid(getgid()) == 0 ? kWell : 1; }

static int ForkWithLoaderLocked(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, HoldLoader, NULL) != 0) return 1;
  while (!in_loader) sched_yield();
  return InChild(ChangeGroup);
}

static int KilledByFilter(void) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  return FilterCall(SYS_sync, SECCOMP_RET_KILL_THREAD) ? (int)syscall(SYS_sync) : 1;
}

static int ExitThreadAlone(void) { return (int)syscall(SYS_exit, kWell); }

static int StrictMode(void) {
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0 ? ExitThreadAlone() : 1;
}

static int TwoFiltersThenPpoll(void) {
  static const unsigned kCalls[] = {SYS_exit_group, SYS_ppoll};
  sigset_t none;
  sigemptyset(&none);
  if (!FilterCall(kClone3, SECCOMP_RET_KILL_PROCESS) || !AllowOnly(kCalls, 2, false)) return 1;
  _exit(ppoll(NULL, 0, &(struct timespec){0, 1000}, &none) == 0 ? kWell : 1);
}

static void* FilterAllLater(void* unused) {
  static const unsigned kCalls[] = {SYS_exit_group, SYS_poll};
  poll(unused, 0, 200);
  _exit(AllowOnly(kCalls, 2, true) && poll(NULL, 0, 300) == 0 ? kWell : 1);
}

static int FilterAfterMainEnds(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, FilterAllLater, NULL) != 0) return 1;
  pthread_exit(NULL);
}

static int ExecAfterFilter(void) {
  sigset_t all;
  sigfillset(&all);
  BurnUntil(0.2);
  sigprocmask(SIG_BLOCK, &all, NULL);
  BurnUntil(0.22);
  if (!FilterCall(SYS_timer_create, SECCOMP_RET_KILL_PROCESS)) return 1;
  return execle("/proc/self/exe", "corners", "Unblock", NULL, (char*[]){NULL});
}

static int Unblock(void) {
  sigset_t none;
  sigemptyset(&none);
  return sigprocmask(SIG_SETMASK, &none, NULL) == 0 ? kWell : 1;
}

static void* ChangeUserWhileCancelled(void* status) {
  pthread_cancel(pthread_self());
  *(int*)status = setuid(geteuid() == 0 ? kNobody : geteuid()) == 0 ? kWell : 1;
  return NULL;
}

static int PendingCancellation(void) {
  int status = 1;
  InThread(ChangeUserWhileCancelled, &status);
  return status;
}

static int UnshareByNumber(void) { return syscall(SYS_unshare, CLONE_NEWUSER) == 0 ? kWell : 2; }

static void* CollectSignal(void* set) {
  _exit(sigtimedwait(set, NULL, &(struct timespec){5, 0}) == SIGVTALRM ? kWell : 1);
}

static int PendingForAnotherThread(void) {
  sigset_t set;
  sigset_t pending;
  sigemptyset(&set);
  sigaddset(&set, SIGVTALRM);
  sigprocmask(SIG_BLOCK, &set, NULL);
  kill(getpid(), SIGVTALRM);
  sigpending(&pending);
  InThread(CollectSignal, &set);
  return 1;
}

int main(int argc, char** argv) {
#define CORNER(name) \
  if (Equal(Argument(argc, argv, 1), #name)) return name()
  CORNER(SmallStackInChild);
  CORNER(SmallStackInC11Thread);
  CORNER(ForkWithLoaderLocked);
  CORNER(KilledByFilter);
  CORNER(ExitThreadAlone);
  CORNER(StrictMode);
  CORNER(TwoFiltersThenPpoll);
  CORNER(FilterAfterMainEnds);
  CORNER(ExecAfterFilter);
  CORNER(Unblock);
  CORNER(PendingCancellation);
  CORNER(UnshareByNumber);
  CORNER(PendingForAnotherThread);
  return 1;
}
