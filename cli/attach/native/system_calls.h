// What a ptrace stop does to the system call that a thread is in.
// Context: never in a signal handler.
#pragma once

#include <array>
#include <cstdint>

namespace prof {

// Results that only a tracer sees. The kernel turns them into a restart or into EINTR.
inline constexpr int64_t kRestartIfAsked = -512;  // By SA_RESTART, or if no handler runs.
inline constexpr int64_t kRestartAlways = -513;
inline constexpr int64_t kRestartIfNoHandler = -514;
inline constexpr int64_t kResumeIfNoHandler = -516;  // From a deadline that the kernel has kept.

// Older headers lack these.
inline constexpr int64_t kIoUringEnter = 426;
inline constexpr int64_t kEpollPwait2 = 441;

struct SystemCall {
  bool was_interrupted() const;

  // Whether a thread that is blocked in this call can be stopped without its caller noticing. A
  // write, for one, would return the count so far.
  bool CanBeInterrupted() const;
  // Whether the call has failed with EINTR, having done nothing, where most would be restarted.
  bool FailedForTheStop() const;
  // Whether it waits for input, a child or a signal, as no allocator does.
  bool WaitsForTheOutside() const;
  // Whether it waits as glibc's condition variables, semaphores and joins do, unlike its locks.
  bool WaitsForAThread() const;
  // Whether the thread has another signal mask until the call ends.
  bool SwapsSignalMask() const;
  // Whether it takes the place of the deadline that the kernel has kept for an earlier call.
  bool ForgetsDeadline() const;
  // The call that comes nearest to resuming this one without that deadline.
  SystemCall Repeated() const;

  int64_t number = -1;  // -1 if the thread is in none.
  std::array<uint64_t, 6> arguments{};
  int64_t result = 0;
};

}  // namespace prof
