#include "host/signals.h"

#include <absl/strings/str_cat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <mutex>

#include "base/registers.h"
#include "base/saved_errno.h"
#include "base/thread_local.h"
#include "host/exec_hook.h"
#include "host/fork.h"
#include "host/hooks.h"
#include "host/own_thread.h"
#include "host/side_stack.h"
#include "host/signal_waits.h"

namespace prof {
namespace {

using Action = struct sigaction;
using PlainHandler = void (*)(int);

constexpr int kSignalLimit = 65;

struct Claim {
  std::array<std::atomic<SignalHandler>, 4> handlers;
  SignalUse use;
  // The host's last few actions. A handler reads the current one while a writer fills the next.
  std::array<Action, 4> host_actions;
  std::atomic<uint32_t> version;
  std::atomic<bool> was_ever_exposed;

  Action host_action() const { return host_actions[version.load() % host_actions.size()]; }
};

constinit std::array<Claim, kSignalLimit> claims{};
constinit std::atomic<SignalSet> sampling_signals{0};
constinit std::atomic<SignalSet> handled_by_host{0};
constinit std::atomic<SignalSet> ignored_by_host{0};
constinit std::atomic<bool> samples_on_alternate_stacks{false};
PROF_WIPED_AT_FORK std::atomic_flag updating;
// How many threads are starting a program that is to inherit the signal as ignored.
PROF_WIPED_AT_FORK std::array<std::atomic<int>, kSignalLimit> exposures{};
PROF_THREAD_LOCAL int handler_depth = 0;

int (*real_sigaction)(int, const Action*, Action*) = nullptr;
PlainHandler (*real_signal)(int, PlainHandler) = nullptr;
PlainHandler (*real_sysv_signal)(int, PlainHandler) = nullptr;
PlainHandler (*real_sigset)(int, PlainHandler) = nullptr;
int (*real_sigignore)(int) = nullptr;

// sigaction may be called from a handler, so this spins, with signals blocked to rule out re-entry.
class UpdateLock {
 public:
  UpdateLock() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous_);
    const timespec pause{0, 10'000};
    // Not through libc, where sleeping is a cancellation point.
    while (updating.test_and_set()) syscall(SYS_nanosleep, &pause, nullptr);
  }
  UpdateLock(const UpdateLock&) = delete;
  UpdateLock& operator=(const UpdateLock&) = delete;
  ~UpdateLock() {
    updating.clear();
    pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
  }

 private:
  sigset_t previous_{};
};

bool IsClaimed(int signo) {
  return signo > 0 && signo < kSignalLimit && claims[signo].handlers[0].load() != nullptr;
}

bool HasHandler(const Action& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

void Dispatch(int signo, siginfo_t* info, void* context);

// Go's stacks have no room for a handler, and its runtime shows itself by how it handles SIGURG.
int StackFlagForGo() {
  Action urgent{};
  real_sigaction(SIGURG, nullptr, &urgent);
  return urgent.sa_flags & SA_ONSTACK;
}

void SetMember(std::atomic<SignalSet>& set, int signo, bool is_member) {
  is_member ? set.fetch_or(SetOf(signo)) : set.fetch_and(~SetOf(signo));
}

// Records what the host wants, and installs our handler to suit it.
int Adopt(int signo, const Action& host, const UpdateLock& /*held*/) {
  Claim& claim = claims[signo];
  const uint32_t next = claim.version.load() + 1;
  claim.host_actions[next % claim.host_actions.size()] = host;
  claim.version.store(next);
  SetMember(sampling_signals, signo, claim.use == SignalUse::kSampling);
  SetMember(handled_by_host, signo, HasHandler(host));
  SetMember(ignored_by_host, signo, host.sa_handler == SIG_IGN);
  if (host.sa_handler == SIG_IGN && IsExposed(signo)) return real_sigaction(signo, &host, nullptr);

  Action ours{};
  ours.sa_sigaction = Dispatch;
  ours.sa_flags = SA_SIGINFO | SA_RESTART | (host.sa_flags & SA_ONSTACK) | StackFlagForGo();
  if (claim.use == SignalUse::kSampling) {
    // Not sigfillset, which leaves out the signal that would cancel the thread under our handler.
    memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
    sigdelset(&ours.sa_mask, SIGSEGV);
    sigdelset(&ours.sa_mask, SIGBUS);
    if (HasHandler(host)) {
      // It may count on EINTR, or switch to another coroutine.
      if ((host.sa_flags & SA_RESTART) == 0) ours.sa_flags &= ~SA_RESTART;
    } else if (samples_on_alternate_stacks.load()) {
      ours.sa_flags |= SA_ONSTACK;
    }
  } else if (HasHandler(host)) {
    ours.sa_mask = host.sa_mask;
    ours.sa_flags = SA_SIGINFO | (host.sa_flags & (SA_RESTART | SA_ONSTACK | SA_NODEFER));
  }
  return real_sigaction(signo, &ours, nullptr);
}

void AdoptAllAgain() {
  const SavedErrno saved_errno;
  const UpdateLock lock;
  for (int signo = 1; signo < kSignalLimit; ++signo) {
    if (IsHandledByUs(signo)) Adopt(signo, claims[signo].host_action(), lock);
  }
}

int HookedSigaction(int signo, const Action* wanted, Action* previous) {
  if (!IsClaimed(signo)) {
    const int result = real_sigaction(signo, wanted, previous);
    if (signo == SIGURG && wanted != nullptr && InOwnProcess()) AdoptAllAgain();
    return result;
  }
  if (!InOwnProcess()) {
    const int result = real_sigaction(signo, wanted, previous);
    if (result == 0 && previous != nullptr && previous->sa_sigaction == Dispatch) {
      *previous = claims[signo].host_action();
    }
    return result;
  }
  const Action copy = wanted != nullptr ? *wanted : Action{};
  Action before;
  int result = 0;
  {
    const UpdateLock lock;
    before = claims[signo].host_action();
    // A host that learnt of our handler behind our back, and now restores it, changes nothing.
    if (wanted != nullptr && copy.sa_sigaction != Dispatch) result = Adopt(signo, copy, lock);
  }
  if (previous != nullptr) *previous = before;
  return result;
}

PlainHandler SetPlainHandler(int signo, PlainHandler handler, unsigned flags) {
  Action action{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  return HookedSigaction(signo, &action, &action) == 0 ? action.sa_handler : SIG_ERR;
}

PlainHandler HookedSignal(int signo, PlainHandler handler) {
  if (!IsClaimed(signo) || handler == SIG_ERR) return real_signal(signo, handler);
  return SetPlainHandler(signo, handler, SA_RESTART);
}

PlainHandler HookedSysvSignal(int signo, PlainHandler handler) {
  if (!IsClaimed(signo) || handler == SIG_ERR) return real_sysv_signal(signo, handler);
  return SetPlainHandler(signo, handler, SA_RESETHAND | SA_NODEFER);
}

PlainHandler HookedSigset(int signo, PlainHandler handler) {
  if (!IsClaimed(signo) || handler == SIG_ERR) return real_sigset(signo, handler);
  Action current{};
  HookedSigaction(signo, nullptr, &current);
  if (handler != SIG_HOLD) SetPlainHandler(signo, handler, 0);
  sigset_t set;
  sigset_t before;
  sigemptyset(&set);
  sigaddset(&set, signo);
  pthread_sigmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &set, &before);
  return sigismember(&before, signo) == 1 ? SIG_HOLD : current.sa_handler;
}

int HookedSigignore(int signo) {
  if (!IsClaimed(signo)) return real_sigignore(signo);
  return SetPlainHandler(signo, SIG_IGN, 0) == SIG_ERR ? -1 : 0;
}

// Does what the kernel would have done without a handler.
void ActByDefault(int signo, const siginfo_t& info, bool ignored) {
  const bool is_fault = signo == SIGSEGV || signo == SIGBUS;
  const bool forced = info.si_code > 0 && (is_fault || signo == SIGTRAP);
  if ((ignored && !forced) || signo == SIGURG || signo == SIGWINCH || signo == SIGCHLD) return;
  const Action default_action{};
  real_sigaction(signo, &default_action, nullptr);
  // A fault happens again on return, which leaves the true context in the core file.
  if (!(is_fault && forced) || info.si_code == SI_KERNEL) raise(signo);
}

// A thread of ours that admits the process's timer was given a signal meant for the host. It blocks
// that signal from now on, so that the kernel chooses as it would have without us.
void HandBack(int signo, ucontext_t& context) {
  const SavedErrno saved_errno;
  sigaddset(&context.uc_sigmask, signo);
  kill(getpid(), signo);
}

// Not inlined, so that its frame does not weigh on every sample.
#ifdef __clang__
[[clang::no_sanitize("function")]]
#endif
[[gnu::noinline]] void
PassOn(int signo, siginfo_t* info, ucontext_t* context) {
  if (claims[signo].use == SignalUse::kSampling && OnOwnThread()) return HandBack(signo, *context);
  const Action host = claims[signo].host_action();
  if (!HasHandler(host)) {
    const SavedErrno saved_errno;
    return ActByDefault(signo, *info, host.sa_handler == SIG_IGN);
  }
  if ((host.sa_flags & SA_RESETHAND) != 0) SetPlainHandler(signo, SIG_DFL, 0);
  if (claims[signo].use == SignalUse::kSampling) {
    sigset_t mask;
    sigorset(&mask, &context->uc_sigmask, &host.sa_mask);
    if ((host.sa_flags & SA_NODEFER) == 0) sigaddset(&mask, signo);
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  }
  // The kernel passes all three arguments to either kind of handler, and some rely on it.
  host.sa_sigaction(signo, info, context);
}

// On a fault, Linux may first deliver a pending SIGTRAP, even a blocked one. The fault then seems
// to come from the first instruction of our handler. It happens again, in its place, afterwards.
bool IsMisplacedFault(const siginfo_t& info, const ucontext_t& context) noexcept {
  if ((info.si_signo != SIGSEGV && info.si_signo != SIGBUS) || info.si_code <= 0) return false;
  const Registers at = Registers::FromContext(context);
  constexpr uintptr_t kPushReach = 4096;  // That instruction can only overflow the stack.
  return at.pc() == reinterpret_cast<uintptr_t>(&Dispatch) &&
         at.sp() - reinterpret_cast<uintptr_t>(info.si_addr) > kPushReach;
}

bool AskHandlers(const Claim& claim, const siginfo_t& info, ucontext_t& context) noexcept {
  bool is_ours = false;
  ++handler_depth;
  for (size_t i = 0; i < claim.handlers.size() && !is_ours; ++i) {
    const SignalHandler handler = claim.handlers[i].load();
    is_ours = handler != nullptr && handler(info, context);
  }
  --handler_depth;
  return is_ours;
}

void Dispatch(int signo, siginfo_t* info, void* context) {
  auto* const registers = static_cast<ucontext_t*>(context);
  if (IsMisplacedFault(*info, *registers)) return;
  const Claim& claim = claims[signo];
  bool is_ours = false;
  {
    const SavedErrno saved_errno;
    const auto ask = [&] { is_ours = AskHandlers(claim, *info, *registers); };
    claim.use == SignalUse::kSampling ? RunHandlerAside(*registers, ask) : ask();
  }
  if (!is_ours) PassOn(signo, info, registers);
}

// Returns 0 or an error.
int AddHandler(int signo, SignalUse use, SignalHandler handler) {
  const UpdateLock lock;
  Claim& claim = claims[signo];
  auto* const slot = std::find_if(claim.handlers.begin(), claim.handlers.end(), [&](auto& known) {
    return known.load() == nullptr || known.load() == handler;
  });
  if (slot == claim.handlers.end()) return EBUSY;
  // Set first, so that from here on the host's changes wait for the lock.
  slot->store(handler);
  Action current;
  if (real_sigaction(signo, nullptr, &current) == 0) {
    if (current.sa_sigaction == Dispatch) return 0;
    // Either a first claim, or the host got past the hooks and replaced us. In that case its
    // handler may pass signals on to ours, and going in front again would make a loop.
    if (claim.version.load() != 0 && HasHandler(current))
      return use == SignalUse::kFault ? 0 : EBUSY;
    claim.use = use;
    if (Adopt(signo, current, lock) == 0) return 0;
  }
  slot->store(nullptr);
  return errno;
}

void HookSignalFunctions() {
  AdoptThisProcess();
  // Beneath wrappers such as libjsig, so that they keep working.
  constexpr auto kLibc = Hook::kInLibc;
  const std::array hooks = {
      Hook("sigaction", HookedSigaction, &real_sigaction, kLibc),
      Hook("__sigaction", HookedSigaction, &real_sigaction, kLibc),
      Hook("signal", HookedSignal, &real_signal, kLibc),
      Hook("bsd_signal", HookedSignal, &real_signal, kLibc),
      Hook("__sysv_signal", HookedSysvSignal, &real_sysv_signal, kLibc),
      Hook("sysv_signal", HookedSysvSignal, &real_sysv_signal, kLibc),
      Hook("sigset", HookedSigset, &real_sigset, kLibc),
      Hook("sigignore", HookedSigignore, &real_sigignore, kLibc),
  };
  // The hook on pthread_create fails alike, and its owner reports that.
  InstallHooks(hooks).IgnoreError();
  if (real_sigaction == nullptr) real_sigaction = sigaction;
  HookSignalWaits();
  HookExecAndSpawn().IgnoreError();
  MakeSideStacks();
}

}  // namespace

uint64_t OwnSignalValue(const siginfo_t& info) noexcept {
  constexpr int kTrapPerf = 6;  // TRAP_PERF, which libc's headers may lack.
  uint64_t value = 0;
  if (info.si_code == SI_TIMER) {
    value = reinterpret_cast<uintptr_t>(info.si_value.sival_ptr);
  } else if (info.si_signo == SIGTRAP && info.si_code == kTrapPerf) {
    memcpy(&value, static_cast<const void*>(&info.si_addr + 1), sizeof value);  // si_perf_data.
  }
  return value >> 32 == kOwnSignalMark ? value : 0;
}

Status ClaimSignal(int signo, SignalUse use, SignalHandler handler) {
  static std::once_flag hooked;
  std::call_once(hooked, HookSignalFunctions);

  const int error = signo > 0 && signo < kSignalLimit ? AddHandler(signo, use, handler) : EINVAL;
  return ErrnoToStatus(error, absl::StrCat("cannot handle signal ", signo));
}

void SampleOnAlternateStacks() {
  if (!samples_on_alternate_stacks.exchange(true)) AdoptAllAgain();
}

bool IsHandledByUs(int signo) noexcept {
  Action current;
  if (!IsClaimed(signo) || real_sigaction(signo, nullptr, &current) != 0) return false;
  // Not IsExposed, which may have changed since we looked.
  return current.sa_sigaction == Dispatch ||
         (current.sa_handler == SIG_IGN && claims[signo].was_ever_exposed.load());
}

bool IsTakenOver(int signo) noexcept {
  Action current;
  return IsClaimed(signo) && claims[signo].version.load() != 0 &&
         real_sigaction(signo, nullptr, &current) == 0 && HasHandler(current) &&
         current.sa_sigaction != Dispatch;
}

bool IsBlockedHere(int signo) noexcept {
  sigset_t mask;
  return pthread_sigmask(SIG_BLOCK, nullptr, &mask) == 0 && sigismember(&mask, signo) == 1;
}

bool IsSignalUnused(int signo) {
  if (IsClaimed(signo)) return claims[signo].host_action().sa_handler == SIG_DFL;
  Action current;
  return sigaction(signo, nullptr, &current) == 0 && current.sa_handler == SIG_DFL;
}

SignalSet SamplingSignals() noexcept { return sampling_signals.load(); }

SignalSet SamplingSignalsOfOursAlone() noexcept {
  return sampling_signals.load() & ~handled_by_host.load();
}

int SetHostAction(int signo, const Action* wanted, Action* previous) noexcept {
  return HookedSigaction(signo, wanted, previous);
}

SignalSet ExposeIgnoredSignals(SignalSet candidates) noexcept {
  const SavedErrno saved_errno;
  SignalSet exposed = 0;
  for (SignalSet left = candidates & ignored_by_host.load(); left != 0; left &= left - 1) {
    const int signo = std::countr_zero(left) + 1;
    Claim& claim = claims[signo];
    if (!InOwnProcess()) {
      // Nothing samples this child, so the handler need not come back.
      const Action host = claim.host_action();
      if (IsHandledByUs(signo)) real_sigaction(signo, &host, nullptr);
      continue;
    }
    const UpdateLock lock;
    if (!IsHandledByUs(signo)) continue;
    claim.was_ever_exposed.store(true);
    exposures[signo].fetch_add(1);
    Adopt(signo, claim.host_action(), lock);
    exposed |= SetOf(signo);
  }
  return exposed;
}

void CoverIgnoredSignals(SignalSet exposed) noexcept {
  const SavedErrno saved_errno;
  for (; exposed != 0; exposed &= exposed - 1) {
    const int signo = std::countr_zero(exposed) + 1;
    const UpdateLock lock;
    if (exposures[signo].fetch_sub(1) == 1) Adopt(signo, claims[signo].host_action(), lock);
  }
}

bool IsExposed(int signo) noexcept { return exposures[signo].load() > 0; }

bool InSignalHandler() noexcept { return handler_depth > 0; }

}  // namespace prof
