// Shows how far a recording has come, and turns Ctrl+C into a wish to end it early. A second one
// ends `prof` at once. Context: never in a signal handler. One at a time in a process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/clock.h"
#include "cli/terminal.h"
#include "control/config.h"

namespace prof {

class Countdown {
 public:
  // From now on SIGINT, SIGTERM and SIGHUP are caught, once.
  Countdown(std::string process, Deadline duration, Terminal& terminal);

  // Whether the user wants it to end.
  bool Tick(size_t received_bytes);

 private:
  const std::string process_;
  const Deadline duration_;
  Terminal& terminal_;
  const int64_t start_ns_ = MonotonicNanos();
  int64_t shown_second_ = -1;
};

}  // namespace prof
