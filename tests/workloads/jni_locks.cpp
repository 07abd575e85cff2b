// The native methods of NativeLocks.java, which use none of their arguments.
#include <pthread.h>

namespace {
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
}  // namespace

// NOLINTBEGIN(readability-identifier-naming): JNI dictates the names.
extern "C" [[gnu::visibility("default")]] void Java_NativeLocks_lock() {
  pthread_mutex_lock(&mutex);
}
extern "C" [[gnu::visibility("default")]] void Java_NativeLocks_unlock() {
  pthread_mutex_unlock(&mutex);
}
// NOLINTEND(readability-identifier-naming)
