// A calloc, to preload, that holds up the thread that `prof` has borrowed: it prints "borrowed" and
// waits until the file $GATE exists. Its sleeps take the place of a deadline that the kernel kept.
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

void* __libc_calloc(size_t count, size_t size);

void* calloc(size_t count, size_t size) {
  static bool passed;
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  // The host itself never blocks this signal.
  if (sigismember(&mask, SIGINT) == 1 && !passed) {
    passed = true;
    if (write(STDOUT_FILENO, "borrowed\n", 9) != 9) _exit(3);
    do {
      usleep(10000);
    } while (access(getenv("GATE"), F_OK) != 0);
    // It spoils what a function may.
    __asm__ volatile(
        ".irp n, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        "  movi v\\n\\().2d, 0\n"
        ".endr\n"
        "msr fpsr, xzr");
    errno = EILSEQ;
  }
  return __libc_calloc(count, size);
}
