#include "host/fault_guard.h"

#include "base/safe_memory.h"
#include "host/signals.h"

namespace prof {
namespace {

bool OnFault(const siginfo_t& info, ucontext_t& context) noexcept {
  const bool sent_by_a_process = info.si_code <= 0;
  return !sent_by_a_process && RecoverFromSafeRead(context);
}

}  // namespace

void InstallFaultGuard() {
  // These two can always be handled.
  ClaimSignal(SIGSEGV, SignalUse::kFault, OnFault).IgnoreError();
  ClaimSignal(SIGBUS, SignalUse::kFault, OnFault).IgnoreError();
}

void AdmitFaults(const ucontext_t& interrupted) noexcept {
  if (sigismember(&interrupted.uc_sigmask, SIGSEGV) == 0 &&
      sigismember(&interrupted.uc_sigmask, SIGBUS) == 0) {
    return;
  }
  sigset_t faults;
  sigemptyset(&faults);
  sigaddset(&faults, SIGSEGV);
  sigaddset(&faults, SIGBUS);
  pthread_sigmask(SIG_UNBLOCK, &faults, nullptr);
}

}  // namespace prof
