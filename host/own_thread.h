// Threads that belong to the profiler. They are never sampled, and take no signal meant for the
// host. Context: never in a signal handler.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>
#include <pthread.h>
#include <sys/types.h>

#include <cstdint>
#include <functional>

namespace prof {

enum class Descriptors : uint8_t {
  // The host's table. Such a thread may call the JVM and write to stderr, but opens no file: the
  // host could close the descriptor and get the same number for a file of its own.
  kShared,
  // A table of its own (on Linux 5.9 and later). Such a thread must not run the JVM's code.
  kPrivate,
};

class OwnThread {
 public:
  OwnThread() = default;
  OwnThread(const OwnThread&) = delete;
  OwnThread& operator=(const OwnThread&) = delete;
  ~OwnThread() { Join(); }

  // `name` is a literal of at most 15 characters that starts with "prof-".
  absl::Status Start(const char* name, Descriptors descriptors, std::function<void()> body);
  // Does nothing if the thread is not running.
  void Join();

 private:
  pthread_t handle_{};
  bool running_ = false;
};

// Runs `work`, which opens files, on a thread with a private descriptor table, and waits for it.
// That is this thread if it has one. Does nothing and returns false if no thread can be started.
bool WithPrivateDescriptors(absl::FunctionRef<void()> work);

// Whether a thread of this process is the profiler's.
bool IsOwnThread(pid_t tid);

}  // namespace prof
