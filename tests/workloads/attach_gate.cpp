// A calloc, to preload, that holds up the thread that `prof` has borrowed: it prints "borrowed" and
// waits for a line of input. It also spoils all that a function may.
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <ctime>

extern "C" void* __libc_calloc(size_t count, size_t size);

extern "C" [[gnu::visibility("default")]] void* calloc(size_t count, size_t size) {
  static bool passed = false;
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  // The host itself never blocks this signal.
  if (sigismember(&mask, SIGINT) == 1 && !passed) {
    passed = true;
    char line = 0;
    if (write(STDOUT_FILENO, "borrowed\n", 9) != 9 || read(STDIN_FILENO, &line, 1) != 1) _exit(3);
    const timespec moment{.tv_nsec = 1};
    nanosleep(&moment, nullptr);
    asm volatile("vzeroall");
    errno = EILSEQ;
  }
  return __libc_calloc(count, size);
}
