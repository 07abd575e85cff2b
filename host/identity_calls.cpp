#include "host/identity_calls.h"

#include <linux/capability.h>
#include <linux/securebits.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <exception>
#include <mutex>
#include <optional>
#include <utility>

#include "base/clock.h"
#include "base/saved_errno.h"
#include "base/wakeup.h"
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
// one that was queued.
constexpr int kRepeatSignal = 33;
constexpr uint64_t kIdentityCapabilities = 1U << CAP_SETUID | 1U << CAP_SETGID;
constexpr uint64_t kNoCeiling = UINT64_MAX;

struct Capabilities {
  uint64_t effective = 0;
  uint64_t permitted = 0;
  uint64_t inheritable = 0;

  friend bool operator==(const Capabilities&, const Capabilities&) = default;
};

constinit std::atomic<pid_t> owner_pid{0};
constinit std::array<IdentityCall, kIdentityCalls.size()> real_calls{};
constinit std::atomic<void (*)()> before_change{nullptr};
constinit std::atomic<void (*)(int, siginfo_t*, void*)> libc_handler{nullptr};

// The host's thread that is in one of the calls, or 0.
constinit std::atomic<pid_t> caller{0};
constinit std::atomic<int> callers_secure_bits{0};
// Once the host has left root and kept capabilities: the most that our threads may hold in reserve.
constinit std::atomic<uint64_t> ceiling{kNoCeiling};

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
  if (const uint64_t most = ceiling.load(); most != kNoCeiling) SetCapabilities(0, most);
}

void OnRepeatSignal(int signo, siginfo_t* info, void* context) {
  if (!OnOwnThreadEvenIfNew() || getpid() != owner_pid.load()) {
    return libc_handler.load()(signo, info, context);
  }
  const SavedErrno saved_errno;
  if (info->si_code == SI_TKILL) MirrorCaller();
  libc_handler.load()(signo, info, context);
  StayUnderCeiling();
}

// libc's sigaction refuses this signal.
void WrapLibcHandler() {
#ifdef __GLIBC__
  struct {
    void (*handler)(int, siginfo_t*, void*);
    uint64_t flags;
    void* restorer;
    uint64_t mask;
  } action{};
  if (syscall(SYS_rt_sigaction, kRepeatSignal, nullptr, &action, sizeof action.mask) != 0 ||
      (action.flags & SA_SIGINFO) == 0) {
    return;
  }
  libc_handler.store(std::exchange(action.handler, OnRepeatSignal));
  syscall(SYS_rt_sigaction, kRepeatSignal, &action, nullptr, sizeof action.mask);
#endif
}

void LowerCeiling(uint64_t most) {
  ceiling.store(most);
  for (const pid_t tid : ListOwnThreads()) {
    siginfo_t info{};
    info.si_code = SI_QUEUE;
    syscall(SYS_rt_tgsigqueueinfo, getpid(), tid, kRepeatSignal, &info);
  }
}

// Our threads need two capabilities for as long as the host may make another call. No hook sees it
// give them up, since libcap makes that system call itself.
void FollowHostDown(pid_t tid) {
  StayUnderCeiling();
  Wakeup never;
  for (int64_t pause_ns = kMillisecond;; pause_ns = std::min(2 * pause_ns, kSecond)) {
    std::optional<Capabilities> theirs = CapabilitiesOf(tid);
    if (!theirs) theirs = CapabilitiesOf(getpid());
    const uint64_t most = ceiling.load() & kIdentityCapabilities & (theirs ? theirs->permitted : 0);
    if (most != ceiling.load()) LowerCeiling(most);
    // It does not end, since nobody would join it and take it off the list of our threads.
    never.WaitUntil(most == 0 ? INT64_MAX : MonotonicNanos() + pause_ns);
  }
}

void StartFollowing(pid_t tid) noexcept {
  static std::atomic_flag started;
  if (started.test_and_set()) return;
  try {
    LowerCeiling(kIdentityCapabilities);
    static auto* const follower = new OwnThread;
    follower->Start("prof-rights", Descriptors::kShared, [tid] { FollowHostDown(tid); })
        .IgnoreError();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the caller is the host.
  }
}

bool HasRootId() {
  std::array<uid_t, 3> ids{};
  getresuid(ids.data(), &ids[1], &ids[2]);
  return std::find(ids.begin(), ids.end(), 0) != ids.end();
}

int CallInStep(IdentityCall real, long a, long b, long c) {
  if (getpid() != owner_pid.load()) return real(a, b, c);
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
  const int result = real(a, b, c);
  pid_t expected = tid;
  caller.compare_exchange_strong(expected, 0);
  const SavedErrno saved_errno;
  if (may_keep && !HasRootId()) StartFollowing(tid);
  return result;
}

template <size_t kIndex>
int HookedCall(long a, long b, long c) {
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
    owner_pid.store(getpid());
    InstallAll(std::make_index_sequence<kIdentityCalls.size()>());
  });
}

}  // namespace

void KeepOwnThreadsInStep() {
  static std::once_flag done;
  std::call_once(done, [] {
    if (CapabilitiesOf(0).value_or(Capabilities{}).permitted == 0) return;
    HookIdentityCalls();
    WrapLibcHandler();
  });
}

void BeforeIdentityChanges(void (*callback)()) {
  before_change.store(callback);
  HookIdentityCalls();
}

}  // namespace prof
