// Aborts if one of our signal handlers allocates or takes a lock that may block.
// Nothing refers to this file. prof_check_handlers() in cmake/Compiler.cmake has the linker send
// these calls here, in debug builds and in the tests of this folder.
// Context: safe in a signal handler.

#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "host/signals.h"

namespace prof {
namespace {

[[noreturn]] void AbortInHandler(const char* function) noexcept {
  for (const char* text : {"libprof: a signal handler called ", function, "\n"}) {
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text, strlen(text));
  }
  abort();
}

}  // namespace
}  // namespace prof

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PROF_CHECKED(Result, symbol, name, parameters, arguments) \
  extern "C" Result __real_##symbol parameters;                   \
  extern "C" Result __wrap_##symbol parameters {                  \
    if (prof::InSignalHandler()) prof::AbortInHandler(name);      \
    return __real_##symbol arguments;                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
PROF_CHECKED(void*, malloc, "malloc", (size_t size), (size))
PROF_CHECKED(void*, calloc, "calloc", (size_t count, size_t size), (count, size))
PROF_CHECKED(void*, realloc, "realloc", (void* block, size_t size), (block, size))
PROF_CHECKED(void, free, "free", (void* block), (block))
PROF_CHECKED(void*, _Znwm, "operator new", (size_t size), (size))
PROF_CHECKED(void*, _Znam, "operator new[]", (size_t size), (size))
PROF_CHECKED(void, _ZdlPv, "operator delete", (void* block), (block))
PROF_CHECKED(void, _ZdlPvm, "operator delete", (void* block, size_t size), (block, size))
PROF_CHECKED(int, pthread_mutex_lock, "pthread_mutex_lock", (pthread_mutex_t* lock), (lock))
PROF_CHECKED(int, pthread_rwlock_rdlock, "pthread_rwlock_rdlock", (pthread_rwlock_t* lock), (lock))
PROF_CHECKED(int, pthread_rwlock_wrlock, "pthread_rwlock_wrlock", (pthread_rwlock_t* lock), (lock))
// clang-format on
