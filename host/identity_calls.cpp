#include "host/identity_calls.h"

#include <linux/capability.h>
#include <linux/securebits.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/saved_errno.h"
#include "base/wakeup.h"
#include "host/fork.h"
#include "host/hooks.h"
#include "host/own_thread.h"
#include "host/thread_registry.h"

namespace prof {
namespace {

// Each takes at most three integers or pointers. libc's own calls among them bypass the hooks.
using IdentityCall = int (*)(long, long, long);
constexpr std::array kIdentityCalls = {"setuid",    "seteuid",   "setreuid", "setresuid",
                                       "setgid",    "setegid",   "setregid", "setresgid",
                                       "setgroups", "initgroups"};

// With this glibc has a thread repeat a call. No thread can block it, and glibc's handler ignores
// one that was queued. musl cancels threads with it, and ignores it on any other thread.
constexpr int kRepeatSignal = 33;
#ifdef __GLIBC__
constexpr bool kRepeatsWithThatSignal = true;
#else
constexpr bool kRepeatsWithThatSignal = false;
#endif
constexpr uint64_t kIdentityCapabilities = 1U << CAP_SETUID | 1U << CAP_SETGID;

struct Capabilities {
  uint64_t effective = 0;
  uint64_t permitted = 0;
  uint64_t inheritable = 0;

  friend bool operator==(const Capabilities&, const Capabilities&) = default;
};

constinit std::array<IdentityCall, kIdentityCalls.size()> real_calls{};
PROF_WIPED_AT_FORK std::atomic<void (*)()> before_change{nullptr};
PROF_WIPED_AT_FORK std::atomic<void (*)(uid_t) noexcept> before_leaving_root{nullptr};
constinit std::atomic<void (*)(int, siginfo_t*, void*)> libc_handler{nullptr};

// The host's thread that is in one of the calls, or 0.
PROF_WIPED_AT_FORK std::atomic<pid_t> caller{0};
constinit std::atomic<int> callers_secure_bits{0};
// Once the host has left root and kept capabilities: those that our threads may not even hold in
// reserve.
PROF_WIPED_AT_FORK std::atomic<uint64_t> given_up{0};

constinit std::atomic<size_t> mirrored{0};  // Counts the signals that our threads have acted on.

struct Follower {
  Wakeup stop;
  OwnThread thread;
};
PROF_WIPED_AT_FORK std::atomic<Follower*> follower{nullptr};

// Of a thread of this process; 0 is the calling one.
std::optional<Capabilities> CapabilitiesOf(pid_t tid) noexcept {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, tid};
  std::array<__user_cap_data_struct, 2> halves{};
  if (syscall(SYS_capget, &header, halves.data()) != 0) return std::nullopt;
  const auto& [low, high] = halves;
  return Capabilities{uint64_t{high.effective} << 32 | low.effective,
                      uint64_t{high.permitted} << 32 | low.permitted,
                      uint64_t{high.inheritable} << 32 | low.inheritable};
}

// As far as this thread can. A host that has not used capset may forbid it, so only for a change.
void SetCapabilities(uint64_t effective, uint64_t permitted) noexcept {
  const std::optional<Capabilities> now = CapabilitiesOf(0);
  if (!now) return;
  permitted &= now->permitted;
  const Capabilities wanted{effective & permitted, permitted, now->inheritable};
  if (wanted == *now) return;
  const auto half = [&](int shift) {
    return __user_cap_data_struct{static_cast<uint32_t>(wanted.effective >> shift),
                                  static_cast<uint32_t>(wanted.permitted >> shift),
                                  static_cast<uint32_t>(wanted.inheritable >> shift)};
  };
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const std::array halves = {half(0), half(32)};
  syscall(SYS_capset, &header, halves.data());
}

void MirrorCaller() noexcept {
  const pid_t tid = caller.load();
  if (tid == 0) return;
  // All the bits take CAP_SETPCAP, which the caller may have given up since it set them.
  if (const int bits = callers_secure_bits.load();
      bits != prctl(PR_GET_SECUREBITS) && prctl(PR_SET_SECUREBITS, bits) != 0) {
    prctl(PR_SET_KEEPCAPS, (bits & SECBIT_KEEP_CAPS) != 0 ? 1 : 0);
  }
  if (const std::optional<Capabilities> theirs = CapabilitiesOf(tid)) {
    SetCapabilities(theirs->effective, theirs->permitted);
  }
}

void StayUnderCeiling() noexcept {
  if (const uint64_t lost = given_up.load(); lost != 0) SetCapabilities(0, ~lost);
}

void OnRepeatSignal(int signo, siginfo_t* info, void* context) {
  if (!OnOwnThreadEvenIfNew() || !InOwnProcess()) {
    return libc_handler.load()(signo, info, context);
  }
  const SavedErrno saved_errno;
  if (info->si_code == SI_TKILL) MirrorCaller();
  libc_handler.load()(signo, info, context);
  // On musl the call is yet to come, and needs what was just taken on.
  if (kRepeatsWithThatSignal || caller.load() == 0) return StayUnderCeiling();
  if (info->si_code == SI_TKILL) ++mirrored;
}

// musl sets its handler once, when a thread is first cancelled.
void HaveMuslSetItsHandler() {
  OwnThread thread;
  const auto cancel_in_vain = [] {
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
    pthread_cancel(pthread_self());
  };
  thread.Start("prof-rights", Descriptors::kShared, cancel_in_vain).IgnoreError();
  thread.Join();
}

// musl sets the handler for its own repeating anew in each call, so ours has to run before that.
void HaveOwnThreadsMirrorCaller() noexcept {
  const SavedErrno saved_errno;
  try {
    size_t expected = mirrored.load();
    // Bounded, because a thread that is ending never answers.
    const int64_t deadline_ns = MonotonicNanos() + kSecond;
    const timespec pause = ToTimespec(100 * kMicrosecond);
    std::vector<pid_t> told;
    // A thread may start another before it answers.
    for (bool found_more = true; found_more && MonotonicNanos() < deadline_ns;) {
      found_more = false;
      for (const pid_t tid : ListOwnThreads()) {
        if (std::ranges::count(told, tid) != 0) continue;
        told.push_back(tid);
        found_more = true;
        if (syscall(SYS_tgkill, getpid(), tid, kRepeatSignal) == 0) ++expected;
      }
      while (mirrored.load() < expected && MonotonicNanos() < deadline_ns) {
        syscall(SYS_nanosleep, &pause, nullptr);
      }
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the caller is the host.
  }
}

// libc's sigaction refuses this signal.
void WrapLibcHandler() {
  if (!kRepeatsWithThatSignal) HaveMuslSetItsHandler();
  struct {
    void (*handler)(int, siginfo_t*, void*);
    uint64_t flags;
    void* restorer;
    uint64_t mask;
  } action{};
  if (syscall(SYS_rt_sigaction, kRepeatSignal, nullptr, &action, sizeof action.mask) != 0 ||
      (action.flags & SA_SIGINFO) == 0 || action.handler == OnRepeatSignal) {
    return;
  }
  libc_handler.store(std::exchange(action.handler, OnRepeatSignal));
  syscall(SYS_rt_sigaction, kRepeatSignal, &action, nullptr, sizeof action.mask);
}

void LowerCeiling(uint64_t most) {
  given_up.store(~most);
  for (const pid_t tid : ListOwnThreads()) {
    siginfo_t info{};
    info.si_code = SI_QUEUE;
    syscall(SYS_rt_tgsigqueueinfo, getpid(), tid, kRepeatSignal, &info);
  }
}

void RestoreCeiling() noexcept {
  try {
    if (const uint64_t lost = given_up.load(); lost != 0) LowerCeiling(~lost);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the caller is the host.
  }
}

// Our threads need two capabilities for as long as the host may make another call. No hook sees it
// give them up, since libcap makes that system call itself.
void FollowHostDown(pid_t tid, Wakeup& stop) {
  // On musl only the handler can lower them without undoing what it has just mirrored.
  kRepeatsWithThatSignal ? StayUnderCeiling() : RestoreCeiling();
  for (int64_t pause_ns = kMillisecond;; pause_ns = std::min(2 * pause_ns, kSecond)) {
    std::optional<Capabilities> theirs = CapabilitiesOf(tid);
    if (!theirs) theirs = CapabilitiesOf(getpid());
    const uint64_t ceiling = ~given_up.load();
    const uint64_t most = ceiling & kIdentityCapabilities & (theirs ? theirs->permitted : 0);
    if (most != ceiling) LowerCeiling(most);
    // It does not end unasked, since nobody would join it and take it off the list of our threads.
    if (stop.WaitUntil(most == 0 ? INT64_MAX : MonotonicNanos() + pause_ns)) return;
  }
}

void StartFollowing(pid_t tid) noexcept {
  try {
    auto fresh = std::make_unique<Follower>();
    if (Follower* none = nullptr; !follower.compare_exchange_strong(none, fresh.get())) return;
    Follower& ours = *fresh.release();
    LowerCeiling(kIdentityCapabilities);
    const auto follow = [tid, &ours] { FollowHostDown(tid, ours.stop); };
    ours.thread.Start("prof-rights", Descriptors::kShared, follow).IgnoreError();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the caller is the host.
  }
}

bool HasRootId() {
  std::array<uid_t, 3> ids{};
  getresuid(ids.data(), &ids[1], &ids[2]);
  return std::find(ids.begin(), ids.end(), 0) != ids.end();
}

int CallInStep(IdentityCall real, long a, long b, long c) {
  if (!InOwnProcess()) return real(a, b, c);
  if (const auto callback = before_change.load()) {
    const SavedErrno saved_errno;
    callback();
  }
  if (libc_handler.load() == nullptr) return real(a, b, c);

  const int bits = std::max(prctl(PR_GET_SECUREBITS), 0);
  const bool may_keep = (bits & (SECBIT_KEEP_CAPS | SECBIT_NO_SETUID_FIXUP)) != 0 && HasRootId();
  const pid_t tid = CurrentTid();
  callers_secure_bits.store(bits);
  caller.store(tid);
  if (!kRepeatsWithThatSignal) HaveOwnThreadsMirrorCaller();
  const int result = real(a, b, c);
  pid_t expected = tid;
  caller.compare_exchange_strong(expected, 0);
  const SavedErrno saved_errno;
  if (!kRepeatsWithThatSignal) RestoreCeiling();
  if (may_keep && !HasRootId()) StartFollowing(tid);
  return result;
}

void NoteNewUser(uid_t real, uid_t effective) noexcept {
  const auto callback = before_leaving_root.load();
  if (callback == nullptr || real != effective || real == 0 || real == static_cast<uid_t>(-1))
    return;
  const SavedErrno saved_errno;
  if (InOwnProcess() && geteuid() == 0) callback(real);
}

template <size_t kIndex>
int HookedCall(long a, long b, long c) {
  constexpr std::string_view kName = kIdentityCalls[kIndex];
  if constexpr (kName == "setuid") NoteNewUser(a, a);
  if constexpr (kName == "setreuid" || kName == "setresuid") NoteNewUser(a, b);
  return CallInStep(real_calls[kIndex], a, b, c);
}

template <size_t... kIndex>
void InstallAll(std::index_sequence<kIndex...> /*all*/) {
  const std::array hooks = {
      Hook(kIdentityCalls[kIndex], HookedCall<kIndex>, &real_calls[kIndex])...};
  // The hook on pthread_create fails alike, and its owner reports that.
  InstallHooks(hooks).IgnoreError();
}

void HookIdentityCalls() {
  static std::once_flag hooked;
  std::call_once(hooked, [] {
    AdoptThisProcess();
    InstallAll(std::make_index_sequence<kIdentityCalls.size()>());
  });
}

}  // namespace

bool HasAnyCapability() noexcept {
  return CapabilitiesOf(0).value_or(Capabilities{}).permitted != 0;
}

void KeepOwnThreadsInStep() {
  // A process can gain capabilities later, in a user namespace of its own.
  if (!HasAnyCapability()) return;
  HookIdentityCalls();
  if (libc_handler.load() == nullptr) WrapLibcHandler();
}

void StopFollowingRights() {
  const std::unique_ptr<Follower> ending(follower.exchange(nullptr));
  if (ending == nullptr) return;
  ending->stop.Signal();
  ending->thread.Join();
  given_up.store(0);
}

void BeforeLeavingRoot(void (*callback)(uid_t user) noexcept) {
  before_leaving_root.store(callback);
}

void BeforeIdentityChanges(void (*callback)()) {
  before_change.store(callback);
  HookIdentityCalls();
}

}  // namespace prof
