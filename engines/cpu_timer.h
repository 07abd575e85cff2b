// A POSIX timer on a CPU clock. Unlike setitimer's, it is ours alone, and neither it nor a signal
// that it left pending survives exec. It signals only a running thread, so it causes no EINTR
// unless that thread keeps the signal blocked until it waits.
// Context: safe in a signal handler. All zero is a timer that does not exist.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <optional>

#include "base/status.h"

namespace prof {

// Marks our signals among the host's, and says whose they are.
struct SignalCookie {
  enum Owner : uint16_t {
    kThreadCpu = 1,
    kProcessCpu,
    kProbe,
    kCounter,
    kCounterTrial,
    kPriceTrial
  };

  static std::optional<SignalCookie> Decode(uint64_t bits) noexcept;
  // Empty unless one of our timers sent the signal.
  static std::optional<SignalCookie> OfTimer(const siginfo_t& info) noexcept;
  uint64_t Encode() const noexcept;

  Owner owner;
  uint16_t thread_index;
};

class CpuTimer {
 public:
  // On one thread's clock, signalling that thread. Sets errno on failure.
  bool CreateForThread(pid_t tid, int signo, SignalCookie cookie) noexcept;
  // On the process's clock, signalling whichever thread is running.
  bool CreateForProcess(int signo, SignalCookie cookie) noexcept;

  // The kernel looks at CPU timers only on its tick, so each expiry is up to a tick late.
  void Arm(int64_t first_after_ns, int64_t interval_ns) const noexcept;
  // Signals at once, even a thread that is blocked, and so may cause EINTR.
  void Fire() const noexcept;
  void Delete() noexcept;
  bool exists() const noexcept { return exists_; }

 private:
  bool Create(clockid_t clock, sigevent& event, SignalCookie cookie) noexcept;

  int id_;
  bool exists_;
};

// The kernel's tick.
int64_t TickNanos() noexcept;

// To whom a timer's signal is sent.
enum class TimerTarget : uint8_t { kThread, kProcess };

// The user's choice, or else a signal that the host does not use. Not for signal handlers.
StatusOr<int> ChooseTimerSignal(int requested, TimerTarget target = TimerTarget::kThread);

}  // namespace prof
