// Hosts whose habits meet a sampling signal badly. Usage: signal_habits HABIT [MANNER]
// reset libc|syscall|instruction: sets every signal to its default, now and again.
// seize: installs a SIGSEGV handler with an instruction of its own.
// collect sigwait|sigwaitinfo|sigtimedwait|syscall|signalfd|sigpending|ppoll|sigsuspend: blocks
//   every signal, works, and expects to find only the ones that it sent itself.
// ticks: reads ITIMER_VIRTUAL's signals from a signalfd.
// exec libc|syscall: blocks every signal, works, and execs a program that looks for leftovers.
// ignore exec|vfork|spawn|popen|system: ignores signals, and starts a program that checks them.
// cancel: cancels threads that are busy in a cancellable call, under a deep stack.
// masked: runs short threads that inherit a full signal mask.
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/raw_signals.h"
#include "tests/workloads/workload.h"

static sigset_t all;
static char* self;
static const char* manner = "";
static volatile sig_atomic_t handled;

static void Work(double seconds) {
  const double until = ThreadCpuSeconds() + seconds;
  BurnUntil(until);
}

// The profiler says nothing about a process that lives for less than a second.
static void GrowOld(void) { poll(NULL, 0, 1200); }

static void OnSignal(int signo, siginfo_t* info, void* context) {
  (void)info;
  (void)context;
  handled = signo;
}

static bool Reset(void) {
  const struct KernelAction by_default = {0};
  for (int round = 0; round < 2; round++) {
    Work(0.15);
    for (int signo = 1; signo <= 64; signo++) {
      if (Equal(manner, "libc")) signal(signo, SIG_DFL);
      if (Equal(manner, "syscall")) syscall(SYS_rt_sigaction, signo, &by_default, NULL, 8);
      if (Equal(manner, "instruction")) SetActionUnseen(signo, &by_default);
    }
    if (round == 0 && Equal(manner, "instruction")) Work(0.05);
  }
  if (Equal(manner, "instruction")) GrowOld();
  Work(0.1);
  return true;
}

static bool Seize(void) {
  const struct KernelAction action = KernelActionFor(OnSignal);
  SetActionUnseen(SIGSEGV, &action);
  GrowOld();
  poll(NULL, 0, 300);
  Work(0.1);
  return handled == 0;
}

// The next signal, in the chosen manner.
static int TakeSignal(int fd) {
  const struct timespec long_enough = {60, 0};
  sigset_t set;
  int signo = -1;
  if (Equal(manner, "sigwait")) return sigwait(&all, &signo) == 0 ? signo : -1;
  if (Equal(manner, "sigwaitinfo")) return sigwaitinfo(&all, NULL);
  if (Equal(manner, "sigtimedwait")) return sigtimedwait(&all, NULL, &long_enough);
  if (Equal(manner, "syscall")) return (int)syscall(SYS_rt_sigtimedwait, &all, NULL, NULL, 8);
  if (Equal(manner, "signalfd")) {
    struct signalfd_siginfo info;
    return read(fd, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : -1;
  }
  if (Equal(manner, "sigpending")) {
    sigpending(&set);
    for (signo = 1; signo < SIGRTMIN && sigismember(&set, signo) != 1;) signo++;
    return sigwait(&set, &signo) == 0 ? signo : -1;
  }
  sigemptyset(&set);
  handled = 0;
  if (Equal(manner, "ppoll")) ppoll(NULL, 0, &long_enough, &set);
  if (Equal(manner, "sigsuspend")) sigsuspend(&set);
  return handled;
}

static bool Collect(void) {
  Work(0.15);  // Until perf is in use.
  sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = OnSignal, .sa_flags = SA_SIGINFO}, NULL);
  sigprocmask(SIG_BLOCK, &all, NULL);
  const int fd = Equal(manner, "signalfd") ? signalfd(-1, &all, 0) : -1;
  timer_t timer;
  timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGRTMIN}, &timer);
  for (int round = 0; round < 5; round++) {
    Work(0.012);
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 2000000}}, NULL);
    if (Equal(manner, "sigpending")) poll(NULL, 0, 10);
    const int signo = TakeSignal(fd);
    if (signo != SIGRTMIN) return printf("got %d\n", signo) < 0;
  }
  if (fd >= 0) GrowOld();
  // One that the profiler also sends still arrives, if it is the host's own.
  if (!Equal(manner, "sigwait") && !Equal(manner, "sigpending")) return true;
  for (int round = 0; round < 20; round++) {
    Work(0.004);
    kill(getpid(), SIGVTALRM);
    if (TakeSignal(fd) != SIGVTALRM) return false;
  }
  return true;
}

static bool Ticks(void) {
  sigset_t tick;
  sigemptyset(&tick);
  sigaddset(&tick, SIGVTALRM);
  sigprocmask(SIG_BLOCK, &tick, NULL);
  const int fd = signalfd(-1, &tick, 0);
  GrowOld();
  for (int round = 0; round < 5; round++) {
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {0, 5000}}, NULL);
    for (struct pollfd ready = {fd, POLLIN, 0}; poll(&ready, 1, 0) == 0;) Work(0.02);
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof info) != sizeof info || info.ssi_code != SI_KERNEL) return false;
  }
  return true;
}

static bool Exec(void) {
  Work(0.2);
  sigprocmask(SIG_BLOCK, &all, NULL);
  Work(0.05);
  unsetenv("LD_PRELOAD");
  char* words[] = {self, "leftovers", NULL};
  Equal(manner, "syscall") ? syscall(SYS_execve, self, words, environ) : execv(self, words);
  return false;
}

static bool HasNoLeftovers(void) {
  Work(0.03);
  sigset_t pending;
  sigpending(&pending);
  FILE* timers = fopen("/proc/self/timers", "r");
  const bool has_timers = timers != NULL && fgetc(timers) != EOF;
  if (timers != NULL) fclose(timers);
  return sigisemptyset(&pending) && !has_timers;
}

// The last is not ignored by system(), as docs/hosts.md says.
static const int kIgnored[] = {SIGVTALRM, SIGTRAP, SIGPROF, SIGSEGV};

static bool StillIgnores(void) {
  for (int i = 0; i < (Equal(manner, "system") ? 3 : 4); i++) {
    if (signal(kIgnored[i], SIG_DFL) != SIG_IGN) return false;
  }
  return signal(SIGBUS, SIG_DFL) == SIG_DFL;
}

static bool Ignore(void) {
  for (int i = 0; i < 4; i++) signal(kIgnored[i], SIG_IGN);
  unsetenv("LD_PRELOAD");
  char* words[] = {self, "ignores", (char*)manner, NULL};
  setenv("SELF", self, 1);
  execv("/nonexistent", words);
  int status = -1;
  pid_t child = 0;
  if (Equal(manner, "exec")) execv(self, (char*[]){self, "ignores-aloud", NULL});
  if (Equal(manner, "spawn")) posix_spawn(&child, self, NULL, NULL, words, environ);
  if (Equal(manner, "vfork")) {
    child = vfork();  // NOLINT(bugprone-unsafe-functions)
    if (child == 0) _exit(execv(self, words));
  }
  // NOLINTBEGIN(bugprone-command-processor): these calls are what is tested
  if (Equal(manner, "popen")) status = pclose(popen("exec \"$SELF\" ignores popen", "r"));
  if (Equal(manner, "system")) status = system("exec \"$SELF\" ignores system");
  // NOLINTEND(bugprone-command-processor)
  if (child > 0) waitpid(child, &status, 0);
  Work(0.1);
  return status == 0;
}

OWN_FRAME static long ReadForEver(int fd, int depth) {
  static char buffer[1 << 16];
  if (depth > 0) return ReadForEver(fd, depth - 1) + 1;
  while (read(fd, buffer, sizeof buffer) > 0) continue;
  return 0;
}

static void* Reader(void* fd) {
  ReadForEver(*(int*)fd, 1800);
  return NULL;
}

static void* Waiter(void* unused) {
  for (int signo; sigwait(&all, &signo) == 0;) continue;
  return unused;
}

static bool Cancel(void) {
  int fd = open("/dev/zero", O_RDONLY);
  for (int round = 0; round < 300; round++) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, round % 30 == 0 ? Waiter : Reader, &fd) != 0) abort();
    Work(0.004 + round % 10 * 0.0001);
    pthread_cancel(thread);
    void* result = NULL;
    pthread_join(thread, &result);
    if (result != PTHREAD_CANCELED) return false;
  }
  return true;
}

static void* ShortTask(void* unused) {
  pthread_setname_np(pthread_self(), "deaf");
  BurnUntil(0.01);
  return unused;
}

static bool Masked(void) {
  sigset_t before;
  for (int i = 0; i < 50; i++) {
    pthread_t thread;
    sigprocmask(SIG_BLOCK, &all, &before);
    if (pthread_create(&thread, NULL, ShortTask, NULL) != 0) abort();
    sigprocmask(SIG_SETMASK, &before, NULL);
    pthread_join(thread, NULL);
  }
  poll(NULL, 0, 700);
  return true;
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    bool (*run)(void);
  } kHabits[] = {{"reset", Reset},     {"seize", Seize},
                 {"collect", Collect}, {"ticks", Ticks},
                 {"exec", Exec},       {"leftovers", HasNoLeftovers},
                 {"ignore", Ignore},   {"ignores-aloud", StillIgnores},
                 {"cancel", Cancel},   {"masked", Masked}};
  const char* habit = Argument(argc, argv, 1);
  self = argv[0];
  if (argc > 2) manner = argv[2];
  sigfillset(&all);
  if (Equal(habit, "ignores")) return StillIgnores() ? 0 : 1;
  bool good = false;
  for (size_t i = 0; i < sizeof kHabits / sizeof *kHabits; i++) {
    if (Equal(habit, kHabits[i].name)) good = kHabits[i].run();
  }
  return Report(good, "cpu_ms=%.1f", ThreadCpuSeconds() * 1e3);
}
