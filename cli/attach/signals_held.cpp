#include "cli/attach/signals_held.h"

#include <algorithm>
#include <array>

namespace prof {

SignalsHeld::SignalsHeld() {
  sigset_t held;
  sigfillset(&held);
  sigdelset(&held, SIGSEGV);
  sigdelset(&held, SIGBUS);
  pthread_sigmask(SIG_BLOCK, &held, &earlier_mask_);
}

SignalsHeld::~SignalsHeld() { pthread_sigmask(SIG_SETMASK, &earlier_mask_, nullptr); }

bool IsInterrupted() {
  constexpr std::array kEndingSignals = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
  sigset_t pending;
  sigpending(&pending);
  return std::any_of(kEndingSignals.begin(), kEndingSignals.end(), [&](int signo) {
    struct sigaction action{};
    return sigismember(&pending, signo) == 1 && sigaction(signo, nullptr, &action) == 0 &&
           action.sa_handler != SIG_IGN;
  });
}

}  // namespace prof
