// The system's clocks, in nanoseconds. Context: safe in a signal handler.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>

namespace prof {

inline constexpr int64_t kMicrosecond = 1000;
inline constexpr int64_t kMillisecond = 1000 * kMicrosecond;
inline constexpr int64_t kSecond = 1000 * kMillisecond;

// -1 if the clock cannot be read, as when it belongs to a thread that has ended.
inline int64_t ReadClock(clockid_t clock) noexcept {
  timespec now{};
  return clock_gettime(clock, &now) == 0 ? now.tv_sec * kSecond + now.tv_nsec : -1;
}
inline int64_t MonotonicNanos() noexcept { return ReadClock(CLOCK_MONOTONIC); }
inline int64_t EpochNanos() noexcept { return ReadClock(CLOCK_REALTIME); }

// The CPU clock of any thread of this process, in the kernel's encoding.
inline clockid_t ThreadCpuClock(pid_t tid) noexcept {
  constexpr uint32_t kPerThreadScheduler = 6;
  return static_cast<clockid_t>(~static_cast<uint32_t>(tid) << 3 | kPerThreadScheduler);
}

inline timespec ToTimespec(int64_t nanos) noexcept { return {nanos / kSecond, nanos % kSecond}; }

}  // namespace prof
