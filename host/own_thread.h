// Threads that belong to the profiler. They are never sampled, and take no signal meant for the
// host. Context: only the noexcept functions are safe in a signal handler.
#pragma once

#include <absl/functional/function_ref.h>
#include <pthread.h>
#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "base/status.h"

namespace prof {

enum class Descriptors : uint8_t {
  // The host's table. Such a thread may call the JVM and write to stderr, but opens no file: the
  // host could close the descriptor and get the same number for a file of its own.
  kShared,
  // A table of its own (on Linux 5.9 and later). Such a thread must not run the JVM's code.
  kPrivate,
  // The private table of the thread that starts it.
  kCreators,
};

class OwnThread {
 public:
  OwnThread() = default;
  OwnThread(const OwnThread&) = delete;
  OwnThread& operator=(const OwnThread&) = delete;
  ~OwnThread() { Join(); }

  // `name` is a literal of at most 15 characters that starts with "prof-".
  Status Start(const char* name, Descriptors descriptors, std::function<void()> body);
  // Does nothing if the thread is not running.
  void Join();
  bool running() const { return tid_ != 0; }

 private:
  static void* Main(void* self);

  pthread_t* handle_ = nullptr;
  pid_t tid_ = 0;
  const char* name_ = nullptr;
  Descriptors descriptors_ = Descriptors::kShared;
  std::function<void()> body_;
};

// Runs `work`, which opens files, on a thread with a private descriptor table, and waits for it.
// That is this thread if it has one. Does nothing and returns false if no thread can be started.
bool WithPrivateDescriptors(absl::FunctionRef<void()> work);

// The same for `work` that writes nothing. Where the caller is the only thread there has ever been,
// nobody can close a descriptor meanwhile, and no other is needed.
bool WithDescriptorsToRead(absl::FunctionRef<void()> work);

// Whether a thread of this process is the profiler's.
bool IsOwnThread(pid_t tid);
size_t OwnThreadCount();
std::vector<pid_t> ListOwnThreads();
// The CPU time that they have used, with those that have ended.
int64_t OwnThreadsCpuNanos();

// The same for the calling thread, and whether its descriptors are not the host's.
bool OnOwnThread() noexcept;
bool HasPrivateDescriptors() noexcept;
// Whether the kernel has really given this thread a table to itself, which ends with it.
bool OwnsDescriptorTable() noexcept;
// Slower, but also right in the handler of a signal that comes before the thread's first statement.
bool OnOwnThreadEvenIfNew() noexcept;

// Threads started from now on leave this signal unblocked; 0 for none. The kernel would otherwise
// hand a process-wide timer's signal for their CPU time to a sleeping thread of the host.
void AdmitSignalOnOwnThreads(int signo);

}  // namespace prof
