// Makes Ctrl+C and its like wait while we have something to undo in another process.
// Context: never in a signal handler. Threads: holds for the caller, and for threads that it
// starts.
#pragma once

#include <csignal>

namespace prof {

class SignalsHeld {
 public:
  SignalsHeld();
  SignalsHeld(const SignalsHeld&) = delete;
  SignalsHeld& operator=(const SignalsHeld&) = delete;
  ~SignalsHeld();

 private:
  sigset_t earlier_mask_{};
};

// Whether a signal that asks us to end is being held, so that long waits should end.
bool IsInterrupted();

}  // namespace prof
