#include "host/signals.h"

#include <absl/strings/str_cat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <mutex>

#include "base/registers.h"
#include "base/saved_errno.h"
#include "host/hooks.h"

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

  Action host_action() const { return host_actions[version.load() % host_actions.size()]; }
};

constinit std::array<Claim, kSignalLimit> claims{};
// A child of vfork shares `claims` with its parent, and so must not change them.
constinit std::atomic<pid_t> owner_pid{0};
constinit std::atomic_flag updating;

int (*real_sigaction)(int, const Action*, Action*) = nullptr;
PlainHandler (*real_signal)(int, PlainHandler) = nullptr;
PlainHandler (*real_sysv_signal)(int, PlainHandler) = nullptr;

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
// Other hosts' alternate stacks are often too small for us, so we stay off them.
int StackFlagForGo() {
  Action urgent{};
  real_sigaction(SIGURG, nullptr, &urgent);
  return urgent.sa_flags & SA_ONSTACK;
}

// Records what the host wants, and installs our handler to suit it.
int Adopt(int signo, const Action& host, const UpdateLock& /*held*/) {
  Claim& claim = claims[signo];
  const uint32_t next = claim.version.load() + 1;
  claim.host_actions[next % claim.host_actions.size()] = host;
  claim.version.store(next);

  Action ours{};
  ours.sa_sigaction = Dispatch;
  ours.sa_flags = SA_SIGINFO | SA_RESTART | (host.sa_flags & SA_ONSTACK) | StackFlagForGo();
  if (claim.use == SignalUse::kSampling) {
    // Not sigfillset, which leaves out the signal that would cancel the thread under our handler.
    memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
    sigdelset(&ours.sa_mask, SIGSEGV);
    sigdelset(&ours.sa_mask, SIGBUS);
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
    if (signo == SIGURG && wanted != nullptr && getpid() == owner_pid.load()) AdoptAllAgain();
    return result;
  }
  if (getpid() != owner_pid.load()) {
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

// Not inlined, so that its frame does not weigh on every sample.
[[gnu::noinline]] void PassOn(int signo, siginfo_t* info, ucontext_t* context) {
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

void Dispatch(int signo, siginfo_t* info, void* context) {
  auto* const registers = static_cast<ucontext_t*>(context);
  if (IsMisplacedFault(*info, *registers)) return;
  for (const std::atomic<SignalHandler>& slot : claims[signo].handlers) {
    const SignalHandler handler = slot.load();
    if (handler == nullptr) break;
    const SavedErrno saved_errno;
    if (handler(*info, *registers)) return;
  }
  PassOn(signo, info, registers);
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
  owner_pid.store(getpid());
  // Beneath wrappers such as libjsig, so that they keep working.
  const std::array hooks = {
      Hook("sigaction", HookedSigaction, &real_sigaction, Hook::kInLibc),
      Hook("signal", HookedSignal, &real_signal, Hook::kInLibc),
      Hook("__sysv_signal", HookedSysvSignal, &real_sysv_signal, Hook::kInLibc),
  };
  // The hook on pthread_create fails alike, and its owner reports that.
  InstallHooks(hooks).IgnoreError();
  if (real_sigaction == nullptr) real_sigaction = sigaction;
}

}  // namespace

Status ClaimSignal(int signo, SignalUse use, SignalHandler handler) {
  static std::once_flag hooked;
  std::call_once(hooked, HookSignalFunctions);

  const int error = signo > 0 && signo < kSignalLimit ? AddHandler(signo, use, handler) : EINVAL;
  return ErrnoToStatus(error, absl::StrCat("cannot handle signal ", signo));
}

bool IsHandledByUs(int signo) {
  Action current;
  return IsClaimed(signo) && real_sigaction(signo, nullptr, &current) == 0 &&
         current.sa_sigaction == Dispatch;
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

}  // namespace prof
