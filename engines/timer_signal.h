// The signal that an engine's timers send, which moves to another if the host takes it for itself.
// Context: get() is safe in a signal handler, and for any thread. Tend() needs private descriptors.
#pragma once

#include <absl/strings/str_cat.h>

#include <atomic>
#include <optional>
#include <string>

#include "engines/cpu_timer.h"
#include "host/signal_waits.h"
#include "host/signals.h"

namespace prof {

class TimerSignal {
 public:
  explicit TimerSignal(SignalHandler handler, TimerTarget target = TimerTarget::kThread)
      : handler_(handler), target_(target) {}

  Status Claim(int signo) {
    Status status = ClaimSignal(signo, SignalUse::kSampling, handler_);
    signo_.store(status.ok() ? signo : 0);
    return status;
  }

  // 0 if there is none.
  int get() const noexcept { return signo_.load(); }

  // If the host has disturbed the signal, says what happened. Timers must then be made anew.
  std::optional<std::string> Tend() {
    const int signo = get();
    const bool is_collected = signo != 0 && (CollectedSignals() & SetOf(signo)) != 0;
    if (signo == 0 || (!is_collected && IsHandledByUs(signo))) return std::nullopt;
    if (!is_collected && Claim(signo).ok()) {
      return absl::StrCat("the program reset signal ", signo, ", and samples were late until now");
    }
    signo_.store(0);
    const StatusOr<int> next = ChooseTimerSignal(0, target_);
    const Status status = next.ok() ? Claim(*next) : next.status();
    if (!status.ok()) return absl::StrCat("timers have stopped: ", status.message());
    return absl::StrCat("the program has taken signal ", signo, ", so timers now send ", get());
  }

 private:
  const SignalHandler handler_;
  const TimerTarget target_;
  std::atomic<int> signo_{0};
};

}  // namespace prof
