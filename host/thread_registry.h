// The host's threads: who they are, and when they come and go.
// Context: At() and Current() are safe in a signal handler; nothing else is. Threads: any.
// When full: threads beyond kCapacity go unsampled, and unregistered() counts them.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>

#include "host/thread_record.h"

namespace prof {

struct ThreadNames {
  std::string os_name;
  std::string java_name;
  int64_t java_id = 0;
};

class ThreadRegistry {
 public:
  ThreadRegistry();
  ~ThreadRegistry();

  // The calling thread's record, or null if it has none.
  ThreadRecord* Current() const noexcept;

  // Registers the thread if it is new. `java_thread` and `jni_env` may be 0 if unknown.
  void MarkJavaThread(pid_t tid, uintptr_t java_thread, uintptr_t jni_env, std::string java_name,
                      int64_t java_id);
  // The thread has left the JVM, whose structures for it are about to be freed. Keeps its name.
  void UnmarkJavaThread(pid_t tid);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace prof
