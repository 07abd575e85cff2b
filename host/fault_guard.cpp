#include "host/fault_guard.h"

#include <atomic>

#include "base/safe_memory.h"
#include "host/signals.h"

namespace prof {
namespace {

constinit std::atomic<bool> guard_is_lost{false};

bool OnFault(const siginfo_t& info, ucontext_t& context) noexcept {
  const bool sent_by_a_process = info.si_code <= 0;
  return !sent_by_a_process && RecoverFromSafeRead(context);
}

bool BlocksFaults(const sigset_t& mask) noexcept {
  return sigismember(&mask, SIGSEGV) == 1 || sigismember(&mask, SIGBUS) == 1;
}

void UnblockFaults(sigset_t* previous) noexcept {
  sigset_t faults;
  sigemptyset(&faults);
  sigaddset(&faults, SIGSEGV);
  sigaddset(&faults, SIGBUS);
  pthread_sigmask(SIG_UNBLOCK, &faults, previous);
}

}  // namespace

void InstallFaultGuard() {
  // These two can always be handled.
  ClaimSignal(SIGSEGV, SignalUse::kFault, OnFault).IgnoreError();
  ClaimSignal(SIGBUS, SignalUse::kFault, OnFault).IgnoreError();
}

bool CheckForLostFaultGuard() {
  const bool is_lost = IsTakenOver(SIGSEGV) || IsTakenOver(SIGBUS);
  if (!IsHandledByUs(SIGSEGV) || !IsHandledByUs(SIGBUS)) InstallFaultGuard();
  return !guard_is_lost.exchange(is_lost) && is_lost;
}

bool FaultsAreGuarded() noexcept {
  return !guard_is_lost.load() && !IsExposed(SIGSEGV) && !IsExposed(SIGBUS);
}

void AdmitFaults(const ucontext_t& interrupted) noexcept {
  if (BlocksFaults(interrupted.uc_sigmask)) UnblockFaults(nullptr);
}

FaultsAdmitted::FaultsAdmitted() noexcept { UnblockFaults(&previous_); }

FaultsAdmitted::~FaultsAdmitted() {
  if (BlocksFaults(previous_)) pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
}

}  // namespace prof
