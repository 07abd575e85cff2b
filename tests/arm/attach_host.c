// An aarch64 process to attach to, which checks that it comes to no harm. It prints "ready", and
// runs until SIGTERM. Usage: attach_host MODE
// - registers, sve: a busy loop that checks its registers, errno and signal state.
// - read: blocks in a call of its own making, and then checks its registers.
// - epoll, socket, sigtimedwait, ppoll, nanosleep, futex, timed-futex: blocks in that call.
// - deny-restart, kill-restart: sleeps under a seccomp filter that does so for restart_syscall.
// - threads: has a thread in each of those waits, of which only the last may be borrowed.
// - churn: short waits among signals, with no safe moment; each EINTR must have its signal.
// - handler: waits in a signal handler.
// - leave-nested, leave-aside: SIGUSR2 ends a wait. Its handler, which may nest or has another
//   stack, returns once the file "go" exists; if the thread is traced, it stops just then.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

atomic_int done;
static atomic_long errors, interruptions, signals;

static void OnTerm(int signo) { done = signo; }

static void Ready(void) { errors += write(STDOUT_FILENO, "ready\n", 6) != 6; }

static void Mask(int how, int signo) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signo);
  pthread_sigmask(how, &set, NULL);
}

static bool IsBlocked(int signo) {
  sigset_t mask;
  return pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, signo) == 1;
}

// Each gives the registers values, and returns 0 at `done`, or 1 if one has changed. Their checks
// leave the flags alone, so that those can be held too.
int HoldRegisters(void);
int HoldScalableRegisters(void);
int ReadHoldingRegisters(int descriptor, char* byte);
__asm__(
    ".arch_extension sve\n"
    ".macro BEGIN name\n"
    "  .text; .type \\name, %function; \\name: .cfi_startproc\n"
    "  sub sp, sp, 160; .cfi_def_cfa_offset 160\n"
    "  .irp n, 19,20,21,22,23,24,25,26,27,28,29,30\n"
    "    str x\\n, [sp, (\\n - 19) * 8]; .cfi_rel_offset \\n, (\\n - 19) * 8\n"
    "  .endr\n"
    "  .irp n, 8,9,10,11,12,13,14,15; str d\\n, [sp, 32 + \\n * 8]; .endr\n"
    ".endm\n"
    ".macro END name\n"
    "  mov x0, 0; b 3f\n"
    "2: mov x0, 1\n"
    "3: .irp n, 19,20,21,22,23,24,25,26,27,28,29,30; ldr x\\n, [sp, (\\n - 19) * 8]; .endr\n"
    "  .irp n, 8,9,10,11,12,13,14,15; ldr d\\n, [sp, 32 + \\n * 8]; .endr\n"
    "  add sp, sp, 160; .cfi_def_cfa_offset 0\n"
    "  ret; .cfi_endproc; .size \\name, . - \\name\n"
    ".endm\n"
    // All but x9, which is for the checks, and those that a read needs.
    ".macro GENERAL do, more:vararg\n"
    "  .irp n, 3,4,5,6,7,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30\n"
    "    \\do \\n\n"
    "  .endr\n"
    "  .ifnb \\more; .irp n, \\more; \\do \\n; .endr; .endif\n"
    ".endm\n"
    ".macro VECTORS do\n"
    "  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,"
    "31\n"
    "    \\do \\n\n"
    "  .endr\n"
    ".endm\n"
    ".macro PREDICATES do; .irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; \\do \\n; .endr; .endm\n"
    ".macro EXPECT from, value; sub x9, \\from, \\value; cbnz x9, 2f; .endm\n"
    ".macro UNTIL_DONE; adrp x9, done; ldr w9, [x9, :lo12:done]; cbz w9, 1b; .endm\n"
    ".macro SET_X n; mov x\\n, 1000 + \\n; .endm\n"
    ".macro CHECK_X n; EXPECT x\\n, (1000 + \\n); .endm\n"
    ".macro SET_V n; mov x9, 2000 + \\n; dup v\\n\\().2d, x9; .endm\n"
    ".macro CHECK_V n\n"
    "  .irp half, 0, 1; mov x9, v\\n\\().d[\\half]; EXPECT x9, (2000 + \\n); .endr\n"
    ".endm\n"
    ".macro SET_Z n; mov x9, 3000 + \\n; dup z\\n\\().d, x9; .endm\n"
    ".macro CHECK_Z n; lastb x9, p0, z\\n\\().d; EXPECT x9, (3000 + \\n); .endm\n"
    ".macro SET_P n; mov x9, \\n; whilelo p\\n\\().b, xzr, x9; .endm\n"
    ".macro CHECK_P n; cntp x9, p0, p\\n\\().b; EXPECT x9, \\n; .endm\n"

    "BEGIN HoldRegisters\n"
    "  GENERAL SET_X, 0, 1, 2, 8; VECTORS SET_V\n"
    "  mov x9, 0xb0000000; msr nzcv, x9\n"
    "1: GENERAL CHECK_X, 0, 1, 2, 8; VECTORS CHECK_V\n"
    "  mrs x9, nzcv; lsr x9, x9, 28; EXPECT x9, 0xb\n"
    "  UNTIL_DONE\n"
    "END HoldRegisters\n"

    "BEGIN HoldScalableRegisters\n"
    "  ptrue p0.b; VECTORS SET_Z; PREDICATES SET_P; wrffr p5.b\n"
    "1: VECTORS CHECK_Z; PREDICATES CHECK_P\n"
    "  rdffr p5.b\n"
    "  UNTIL_DONE\n"
    "END HoldScalableRegisters\n"

    "BEGIN ReadHoldingRegisters\n"
    "  GENERAL SET_X; VECTORS SET_V\n"
    "  mov x2, 1; mov x8, 63; svc 0\n"
    "  EXPECT x0, 1; EXPECT x2, 1; EXPECT x8, 63\n"
    "  GENERAL CHECK_X; VECTORS CHECK_V\n"
    "END ReadHoldingRegisters\n");

static int ends[2];

static void OnTermWrite(int signo) {
  done = signo;
  errors += write(ends[1], "x", 1) != 1;
}

// The read is to be restarted after the handler, with its first argument.
static int Read(void) {
  char byte = 0;
  return ReadHoldingRegisters(ends[0], &byte) + (byte != 'x');
}

OWN_FRAME static void CheckState(int (*hold)(void)) {
  enum { kRoundDown = 2 << 22, kInexactAndSaturated = 1 << 4 | 1 << 27 };
  static char other_stack[1 << 16];
  stack_t alternate = {.ss_sp = other_stack, .ss_size = sizeof other_stack};
  errors += sigaltstack(&alternate, NULL) != 0;
  Mask(SIG_BLOCK, SIGUSR1);
  raise(SIGUSR1);
  uint64_t control = kRoundDown, status = kInexactAndSaturated;
  __asm__ volatile("msr fpcr, %0; msr fpsr, %1" : : "r"(control), "r"(status) : "memory");
  Ready();
  errno = EDOM;
  errors += hold();
  __asm__ volatile("mrs %0, fpcr; mrs %1, fpsr" : "=r"(control), "=r"(status) : : "memory");
  errors += errno != EDOM || control != kRoundDown || status != kInexactAndSaturated;
  sigset_t pending;
  errors += sigpending(&pending) != 0 || sigismember(&pending, SIGUSR1) != 1;
  errors += !IsBlocked(SIGUSR1) || IsBlocked(SIGUSR2);
  errors += sigaltstack(NULL, &alternate) != 0 || alternate.ss_sp != other_stack;
}

// Each of these lasts far longer than a test, so only SIGTERM may end it.
OWN_FRAME static void Wait(const char* how) {
  const struct timespec hour = {.tv_sec = 3600};
  sigset_t other;
  sigemptyset(&other);
  sigaddset(&other, SIGUSR2);
  sem_t never;
  sem_init(&never, 0, 0);
  Mask(SIG_BLOCK, SIGUSR1);
  do {
    if (Equal(how, "epoll")) {
      epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
    } else if (Equal(how, "socket")) {
      setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 3600}, sizeof hour);
      recv(ends[0], &(char){0}, 1, 0);
    } else if (Equal(how, "sigtimedwait")) {
      sigtimedwait(&other, NULL, &hour);
    } else if (Equal(how, "ppoll")) {
      ppoll(NULL, 0, &hour, &other);
    } else if (Equal(how, "nanosleep")) {
      nanosleep(&hour, &(struct timespec){0});
    } else if (Equal(how, "futex")) {
      sem_wait(&never);
    } else if (Equal(how, "timed-futex")) {
      sem_timedwait(&never, &(struct timespec){.tv_sec = time(NULL) + 3600});
    } else {
      exit(2);
    }
    errors += errno != EINTR || !IsBlocked(SIGUSR1) || IsBlocked(SIGUSR2);
    interruptions += !done;
  } while (!done);
}

static void Count(int signo) { signals += signo == SIGALRM; }

// The signal comes only within a wait, so each must end one. Unequal waits are all looked at.
static void Churn(void) {
  const int poller = epoll_create1(0);
  struct epoll_event events[4096];
  sigset_t none;
  sigemptyset(&none);
  Mask(SIG_BLOCK, SIGALRM);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = Count}, NULL);
  const struct timeval often = {.tv_usec = 61000};
  setitimer(ITIMER_REAL, &(struct itimerval){often, often}, NULL);
  Ready();
  for (int round = 0; !done; round++) {
    const long before = signals;
    const int result = epoll_pwait(poller, events, 1 + round % 4096, 1 + round % 5, &none);
    const bool was_signalled = signals != before;
    errors += result == 0 ? was_signalled : errno != EINTR;
    interruptions += result != 0 && !was_signalled && !done;
  }
  errors += signals == 0;
}

static int Callback(const void* how, const void* unused) {
  (void)unused;
  const char* name = *(const char* const*)how;
  Equal(name, "churn") ? Churn() : Wait(name);
  return 0;
}

// Below a frame of libc, no moment is safe.
static void* Unsafely(void* how) {
  const char* twice[] = {how, how};
  qsort((void*)twice, 2, sizeof *twice, Callback);
  return NULL;
}

static void* Safely(void* how) {
  Wait(how);
  return NULL;
}

static void StartThreads(void) {
  const char* waits[] = {"epoll", "socket", "sigtimedwait", "nanosleep", "futex", "timed-futex"};
  pthread_t thread;
  Mask(SIG_BLOCK, SIGTERM);
  for (size_t i = 0; i < sizeof waits / sizeof *waits; i++) {
    errors += pthread_create(&thread, NULL, Unsafely, (void*)waits[i]) != 0;
  }
  errors += pthread_create(&thread, NULL, Safely, "futex") != 0;
  Mask(SIG_UNBLOCK, SIGTERM);
}

static void ForbidResuming(unsigned verdict) {
  struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                               BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
                               BPF_STMT(BPF_RET | BPF_K, verdict),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  errors += prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}) != 0;
}

static void PauseInHandler(int signo) {
  (void)signo;
  Ready();
  while (!done) pause();
}

static int waited_on;

// It leaves the wait's descriptor in x0, so that only its frame or its mask gives it away.
static void ReturnOnRequest(int signo) {
  (void)signo;
  errors += write(STDOUT_FILENO, "handling\n", 9) != 9;
  while (access("go", F_OK) != 0) usleep(10000);
  Mask(SIG_BLOCK, SIGWINCH);  // It is ignored, and unblocked by the return.
  raise(SIGWINCH);
  __asm__ volatile("mov w0, %w0" : : "r"(waited_on) : "x0");
}

static void LeaveHandler(int flags) {
  static char other_stack[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
  sigaction(SIGUSR2, &(struct sigaction){.sa_handler = ReturnOnRequest, .sa_flags = flags}, NULL);
  waited_on = epoll_create1(0);
  Ready();
  errors += epoll_wait(waited_on, &(struct epoll_event){0}, 1, -1) != -1 || errno != EINTR;
  errors += write(STDOUT_FILENO, "woken\n", 6) != 6;
  Wait("epoll");
}

int main(int argc, char** argv) {
  const char* mode = Argument(argc, argv, 1);
  sigaction(SIGTERM, &(struct sigaction){.sa_handler = OnTerm}, NULL);
  errors += socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0;
  if (Equal(mode, "registers") || Equal(mode, "sve")) {
    CheckState(Equal(mode, "sve") ? HoldScalableRegisters : HoldRegisters);
  } else if (Equal(mode, "read")) {
    signal(SIGTERM, OnTermWrite);
    CheckState(Read);
  } else if (Equal(mode, "churn")) {
    Unsafely("churn");
  } else if (Equal(mode, "leave-nested") || Equal(mode, "leave-aside")) {
    LeaveHandler(Equal(mode, "leave-aside") ? SA_ONSTACK : SA_NODEFER);
  } else if (Equal(mode, "handler")) {
    signal(SIGUSR1, PauseInHandler);
    raise(SIGUSR1);
  } else {
    if (Equal(mode, "threads")) StartThreads();
    if (Equal(mode, "deny-restart")) ForbidResuming(SECCOMP_RET_ERRNO | EPERM);
    if (Equal(mode, "kill-restart")) ForbidResuming(SECCOMP_RET_KILL_PROCESS);
    Ready();
    Wait(Equal(mode, "threads") ? "epoll" : strstr(mode, "-restart") ? "nanosleep" : mode);
  }
  return Report(errors + interruptions == 0, "errors=%ld interruptions=%ld", errors, interruptions);
}
