// A process to attach to, which checks that it comes to no harm. It prints "ready", and runs until
// SIGTERM. Usage: attach_host MODE
// - registers: a busy loop that checks its registers, red zone, errno, dlerror and signal state.
// - epoll, sigtimedwait, socket, ppoll, sigsuspend, nanosleep, poll: blocks in that call.
// - bystanders: threads in such calls that must not be borrowed, then one that may be; and a
//   main thread that may be.
// - fork: forks at a line of input, and prints "child=PID". Both wait.
// - malloc, dlopen: storms, on every thread.
// - signals: counts queued signals, which a child keeps sending.
// - loader-held: until a line of input comes, one thread keeps another in the loader.
// - stdio, handler, atexit, coroutine, write: never offers a safe moment.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

atomic_int done;
static atomic_long errors, rounds;

static void OnTerm(int signo) { done = signo; }

static void Ready(void) {
  if (write(STDOUT_FILENO, "ready\n", 6) != 6) errors++;
}

static int Finish(void) { return Report(errors == 0, "errors=%ld rounds=%ld", errors, rounds); }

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

// Gives every register and the red zone a value, and returns 0 at `done`, or 1 if one has changed.
int HoldRegisters(void);
__asm__(
    ".text\n.type HoldRegisters, @function\nHoldRegisters: .cfi_startproc\n"
    ".irp r, rbx, rbp, r12, r13, r14, r15\n"
    "  push %\\r; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %\\r, 0\n"
    ".endr\n"
    ".macro EACH general, vector\n"
    "  .set value, 1000\n"
    "  .irp r, %rbx, %rcx, %rdx, %rsi, %rdi, %rbp, %r8, %r9, %r10, %r11, %r12, %r13, %r14, %r15,"
    "          -8(%rsp), -64(%rsp), -128(%rsp)\n"
    "    .set value, value + 1; \\general \\r\n"
    "  .endr\n"
    "  .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15; \\vector \\n; .endr\n"
    ".endm\n"
    ".macro SET r; movq $value, \\r; .endm\n"
    ".macro CHECK r; cmpq $value, \\r; jne 2f; .endm\n"
    // The sign bits of all 256.
    ".macro SET_VECTOR n; vcmptrueps %ymm\\n, %ymm\\n, %ymm\\n; .endm\n"
    ".macro CHECK_VECTOR n; vmovmskps %ymm\\n, %eax; cmp $255, %eax; jne 2f; .endm\n"
    "  EACH SET, SET_VECTOR\n"
    "  fld1; std\n"
    "1: EACH CHECK, CHECK_VECTOR\n"
    "  cmpl $0, done(%rip); je 1b\n"
    "  pushf; pop %rax; test $0x400, %eax; jz 2f\n"
    "  fld1; fcomip; jne 2f; jp 2f\n"
    "  xor %eax, %eax; jmp 3f\n"
    "2: mov $1, %eax\n"
    "3: cld; fstp %st; vzeroupper\n"
    ".irp r, r15, r14, r13, r12, rbp, rbx\n"
    "  pop %\\r; .cfi_adjust_cfa_offset -8\n"
    ".endr\n"
    "  ret\n.cfi_endproc\n.size HoldRegisters, . - HoldRegisters\n");

static void CheckRegisters(void) {
  enum { kRoundDown = 0x3f80, kExceptionFlags = 0x3f };
  static char other_stack[1 << 16];
  stack_t alternate = {.ss_sp = other_stack, .ss_size = sizeof other_stack};
  sigaltstack(&alternate, NULL);
  Mask(SIG_BLOCK, SIGUSR1);
  raise(SIGUSR1);
  errors += dlopen("/no/such/library", RTLD_NOW) != NULL;
  __builtin_ia32_ldmxcsr(kRoundDown);
  Ready();
  errno = EDOM;
  errors += HoldRegisters();
  errors += errno != EDOM || (__builtin_ia32_stmxcsr() & ~kExceptionFlags) != kRoundDown;
  const char* message = dlerror();
  errors += message == NULL || strstr(message, "/no/such/library") == NULL;
  sigset_t pending;
  errors += sigpending(&pending) != 0 || sigismember(&pending, SIGUSR1) != 1;
  errors += !IsBlocked(SIGUSR1) || IsBlocked(SIGUSR2);
  errors += sigaltstack(NULL, &alternate) != 0 || alternate.ss_sp != other_stack;
}

// Each of these lasts far longer than a test. Any return before SIGTERM is an error.
OWN_FRAME static void Wait(const char* how) {
  const struct timespec hour = {.tv_sec = 3600};
  sigset_t other;
  sigemptyset(&other);
  sigaddset(&other, SIGUSR2);
  Mask(SIG_BLOCK, SIGUSR1);
  if (Equal(how, "epoll")) {
    epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
  } else if (Equal(how, "sigtimedwait")) {
    sigtimedwait(&other, NULL, &hour);
  } else if (Equal(how, "socket")) {
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 3600}, sizeof hour);
    recv(ends[0], &(char){0}, 1, 0);
  } else if (Equal(how, "ppoll")) {
    ppoll(NULL, 0, &hour, &other);
  } else if (Equal(how, "sigsuspend")) {
    sigsuspend(&other);
  } else if (Equal(how, "nanosleep")) {
    nanosleep(&hour, &(struct timespec){0});
  } else if (Equal(how, "poll")) {
    poll(NULL, 0, 3600 * 1000);
  } else if (Equal(how, "cond")) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_cond_wait(&never, &mutex);
  }
  errors += !done || errno != EINTR || !IsBlocked(SIGUSR1) || IsBlocked(SIGUSR2);
}

static int WaitInCallback(const void* how, const void* unused) {
  (void)unused;
  Wait(*(const char* const*)how);
  return 0;
}

static void* Bystander(void* how) {
  const char* twice[] = {how, how};
  qsort((void*)twice, 2, sizeof *twice, WaitInCallback);
  return NULL;
}

static void* Waiter(void* how) {
  Wait(how);
  return NULL;
}

static pthread_t Start(void* (*body)(void*), const char* argument) {
  pthread_t thread;
  Mask(SIG_BLOCK, SIGTERM);
  errors += pthread_create(&thread, NULL, body, (void*)argument) != 0;
  Mask(SIG_UNBLOCK, SIGTERM);
  return thread;
}

OWN_FRAME static void* Storm(void* library) {
  void* blocks[64] = {0};
  for (unsigned i = 0; !done; i++, rounds++) {
    if (library != NULL) {
      void* handle = dlopen(library, RTLD_NOW);
      errors += handle == NULL || dlclose(handle) != 0;
    }
    free(blocks[i % 64]);
    blocks[i % 64] = malloc(2000 + i * 7919 % 50000);  // Too large for the lock-free caches.
    Burn(library != NULL ? 10000 : 30);
  }
  return NULL;
}

static void Count(int signo) {
  (void)signo;
  ++rounds;
}

static void CountSignals(void) {
  signal(SIGRTMIN, Count);
  int ends[2];
  long sent = 0;
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  const pid_t host = getpid();
  if (fork() == 0) {
    close(ends[0]);
    while (poll(&(struct pollfd){.fd = ends[1], .events = POLLIN}, 1, 0) == 0) {
      sent += sigqueue(host, SIGRTMIN, (union sigval){0}) == 0;
      usleep(100);
    }
    _exit(write(ends[1], &sent, sizeof sent) != sizeof sent);
  }
  Ready();
  while (!done) poll(NULL, 0, 10);
  shutdown(ends[0], SHUT_WR);
  errors += read(ends[0], &sent, sizeof sent) != sizeof sent || wait(NULL) < 0 || sent != rounds;
}

static void ForkOnRequest(void) {
  Ready();
  errors += read(STDIN_FILENO, &(char){0}, 1) != 1;
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    dprintf(STDOUT_FILENO, "child=%d\n", getpid());
    Wait("epoll");
    _exit(errors != 0);
  }
  Wait("epoll");
  int status = 0;
  errors += child < 0 || kill(child, SIGTERM) != 0 || wait(&status) != child || status != 0;
}

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static int PassGate(struct dl_phdr_info* object, size_t size, void* unused) {
  (void)object, (void)size, (void)unused;
  Ready();
  return pthread_mutex_lock(&gate) + 1;
}

static void* HoldLoader(void* unused) {
  dl_iterate_phdr(PassGate, unused);
  return NULL;
}

static void Pause(void) {
  Ready();
  while (!done) pause();
}

static void PauseInHandler(int signo) { Pause(), (void)signo; }

static void PauseAtExit(void) {
  Pause();
  const int status = Finish();
  fflush(stdout);
  _exit(status);
}

static void PauseInCoroutine(void) {
  static char stack[1 << 16];
  ucontext_t caller, coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  coroutine.uc_link = &caller;
  makecontext(&coroutine, Pause, 0);
  swapcontext(&caller, &coroutine);
}

int main(int argc, char** argv) {
  const char* mode = Argument(argc, argv, 1);
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  sigaction(SIGTERM, &(struct sigaction){.sa_handler = OnTerm}, NULL);
  if (Equal(mode, "registers")) {
    CheckRegisters();
  } else if (Equal(mode, "bystanders")) {
    const char* waits[] = {"epoll", "sigtimedwait", "socket", "nanosleep", "poll"};
    for (size_t i = 0; i < sizeof waits / sizeof *waits; i++) Start(Bystander, waits[i]);
    Start(Waiter, "cond");
    Ready();
    Wait("epoll");
  } else if (Equal(mode, "malloc") || Equal(mode, "dlopen")) {
    const pthread_t other = Start(Storm, Equal(mode, "dlopen") ? "libresolv.so.2" : NULL);
    Ready();
    Storm(Equal(mode, "dlopen") ? "libz.so.1" : NULL);
    pthread_join(other, NULL);
  } else if (Equal(mode, "signals")) {
    CountSignals();
  } else if (Equal(mode, "fork")) {
    ForkOnRequest();
  } else if (Equal(mode, "loader-held")) {
    pthread_mutex_lock(&gate);
    Start(HoldLoader, NULL);
    errors += read(STDIN_FILENO, &(char){0}, 1) != 1;
    pthread_mutex_unlock(&gate);
    while (!done) pause();
  } else if (Equal(mode, "stdio")) {
    Ready();
    errors += getchar() != EOF || !done;
  } else if (Equal(mode, "handler")) {
    signal(SIGUSR1, PauseInHandler);
    raise(SIGUSR1);
  } else if (Equal(mode, "atexit")) {
    atexit(PauseAtExit);
    return 1;
  } else if (Equal(mode, "coroutine")) {
    PauseInCoroutine();
  } else if (Equal(mode, "write")) {
    static char bytes[1 << 20];
    int ends[2];
    Ready();
    errors += pipe(ends) != 0 || write(ends[1], bytes, sizeof bytes) < 0 || !done;
  } else {
    Ready();
    Wait(mode);
  }
  return Finish();
}
