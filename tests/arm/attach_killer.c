// To preload into `prof`: counts its ptrace requests that change a thread's state. Just before
// number $KILL_AT it kills it; just before number $STOP_AT it stops it.
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

static int NumberIn(const char* variable) {
  const char* text = getenv(variable);
  return text != NULL ? (int)strtol(text, NULL, 10) : 0;
}

long syscall(long number, ...) {
  static int count;
  static long (*next)(long, ...);
  long a[6];
  va_list values;
  va_start(values, number);
  for (int i = 0; i < 6; i++) a[i] = va_arg(values, long);
  va_end(values);
  const int request = number == SYS_ptrace ? (int)a[0] : -1;
  if (request == PTRACE_INTERRUPT || request == PTRACE_SETREGSET || request == PTRACE_SETSIGMASK ||
      request == PTRACE_SYSCALL || request == PTRACE_CONT || request == PTRACE_DETACH) {
    ++count;
    if (count == NumberIn("KILL_AT")) raise(SIGKILL);
    if (count == NumberIn("STOP_AT")) raise(SIGSTOP);
  }
  if (next == NULL) next = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
  return next(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
