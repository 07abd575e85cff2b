#include "host/confinement.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <atomic>
#include <exception>

#include "base/saved_errno.h"
#include "binary/seccomp.h"
#include "host/fork.h"
#include "host/hooks.h"
#include "host/identity_calls.h"
#include "host/syscall_hook.h"

namespace prof {
namespace {

// Spelt out, because the headers of older systems lack them.
constexpr long kLandlockRestrictSelf = 446;
constexpr long kLandlockForAllThreads = 1 << 3;

// A child's threads, ours too, all come from the one that forked.
PROF_WIPED_AT_FORK std::atomic<bool> has_used_landlock{false};
constinit std::atomic<bool> forbids_own_threads{false};
constinit std::atomic<void (*)(FatalFilter) noexcept> before_fatal_filter{nullptr};
constinit std::atomic<bool> uses_network{false};
constinit bool had_capabilities = false;  // Asking later could itself be fatal.
int (*real_prctl)(int, long, long, long, long) = nullptr;

long RestrictSelf(long number, long rules, long flags, long c, long d, long e) {
  const long result = RealSyscall(number, rules, flags, c, d, e);
  // With no rules it only changes what is logged.
  if (result == 0 && static_cast<int>(rules) >= 0 && (flags & kLandlockForAllThreads) == 0 &&
      InOwnProcess()) {
    has_used_landlock.store(true);
  }
  return result;
}

// With no program it is strict mode, which allows four calls in all.
[[gnu::noinline]] void BeforeFilter(const sock_fprog* program, bool for_all_threads) noexcept {
  if (!InOwnProcess()) return;
  const SavedErrno saved_errno;
  const auto fatal_for = [&](CallsOf user) -> const char* {
    if (program == nullptr) return "clock_gettime";
    try {
      const std::span<const sock_filter> filter(program->filter, program->len);
      const char* const call = FirstFatalCall(filter, user, had_capabilities);
      const bool counts_network = user == CallsOf::kOwnThreads && uses_network.load();
      return call == nullptr && counts_network ? FirstFatalNetworkCall(filter) : call;
    } catch (const std::exception&) {
      return "mmap";  // Out of memory, so assume the worst.
    }
  };
  const char* const any = fatal_for(CallsOf::kOwnThreads);
  if (any == nullptr) return;
  if (const char* const call = for_all_threads ? any : fatal_for(CallsOf::kHostThreads)) {
    before_fatal_filter.load()({call, for_all_threads});
  }
  forbids_own_threads.store(true);
}

// libseccomp probes the kernel with a null program, and with flags for strict mode.
void BeforeSeccomp(long operation, long flags, long argument) noexcept {
  const auto* const program = reinterpret_cast<const sock_fprog*>(argument);
  if (operation == SECCOMP_SET_MODE_STRICT && flags == 0) BeforeFilter(nullptr, false);
  if (operation == SECCOMP_SET_MODE_FILTER && program != nullptr && program->filter != nullptr) {
    BeforeFilter(program, (flags & SECCOMP_FILTER_FLAG_TSYNC) != 0);
  }
}

void BeforePrctl(int option, long mode, long argument) noexcept {
  if (option != PR_SET_SECCOMP) return;
  if (mode == SECCOMP_MODE_STRICT) BeforeSeccomp(SECCOMP_SET_MODE_STRICT, 0, 0);
  if (mode == SECCOMP_MODE_FILTER) BeforeSeccomp(SECCOMP_SET_MODE_FILTER, 0, argument);
}

int HookedPrctl(int option, long a, long b, long c, long d) {
  BeforePrctl(option, a, b);
  return real_prctl(option, a, b, c, d);
}

long SeccompSyscall(long number, long a, long b, long c, long d, long e) {
  if (number == SYS_prctl) {
    BeforePrctl(static_cast<int>(a), b, c);
  } else {
    BeforeSeccomp(static_cast<unsigned>(a), static_cast<unsigned>(b), c);
  }
  return RealSyscall(number, a, b, c, d, e);
}

}  // namespace

void WatchForLandlock() {
  AdoptThisProcess();
  HookSyscalls({kLandlockRestrictSelf}, RestrictSelf);
}

bool HostHasUsedLandlock() noexcept { return has_used_landlock.load(); }

void BeforeFatalFilter(void (*callback)(FatalFilter) noexcept) {
  if (before_fatal_filter.exchange(callback) != nullptr) return;
  had_capabilities = HasAnyCapability();
  HookSyscalls({SYS_seccomp, SYS_prctl}, SeccompSyscall);
  const Hook hook("prctl", HookedPrctl, &real_prctl, Hook::kInLibc);
  // The hook on pthread_create fails alike, and its owner reports that.
  InstallHooks({&hook, 1}).IgnoreError();
}

void CountNetworkCallsAsOurs() noexcept { uses_network.store(true); }

bool HostMayStartOwnThreads() noexcept { return !forbids_own_threads.load(); }

}  // namespace prof
