// Wakes one sleeping thread. A call to Signal() is remembered until the next wait.
// Context: Signal() is safe in a signal handler. Neither side locks or allocates.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>

#include "base/clock.h"

namespace prof {

class Wakeup {
 public:
  void Signal() noexcept {
    if (signalled_.exchange(1) == 0) syscall(SYS_futex, &signalled_, FUTEX_WAKE_PRIVATE, 1);
  }

  // False if the monotonic clock reached `deadline_ns` first.
  bool WaitUntil(int64_t deadline_ns) noexcept {
    const timespec deadline = ToTimespec(deadline_ns);
    while (signalled_.exchange(0) == 0) {
      const long result = syscall(SYS_futex, &signalled_, FUTEX_WAIT_BITSET_PRIVATE, 0, &deadline,
                                  nullptr, FUTEX_BITSET_MATCH_ANY);
      if (result != 0 && errno != EINTR && errno != EAGAIN) return false;
    }
    return true;
  }

 private:
  std::atomic<uint32_t> signalled_{0};
};

}  // namespace prof
