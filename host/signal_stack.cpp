#include "host/signal_stack.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <utility>

#include "base/saved_errno.h"
#include "base/thread_local.h"
#include "host/fork.h"
#include "host/gettid.h"
#include "host/hooks.h"
#include "host/signals.h"
#include "host/syscall_hook.h"

namespace prof {
namespace {

// Address space, mostly. The host's handlers run here too, if they ask for an alternate stack and
// it has made none.
constexpr size_t kSignalStackSize = size_t{1} << 20;
constexpr stack_t kNoStack{nullptr, SS_DISABLE, 0};

PROF_THREAD_LOCAL void* own_signal_stack = nullptr;
PROF_THREAD_LOCAL stack_t hidden_stack = kNoStack;  // The host's, while ours is in its place.

PROF_WIPED_AT_FORK std::array<std::atomic<void*>, 16> spare_stacks{};
PROF_WIPED_AT_FORK std::atomic<bool> began_in_this_process{false};
constinit std::atomic<bool> provides_stacks{false};
int (*real_sigaltstack)(const stack_t*, stack_t*) = nullptr;

void* TakeStack() {
  for (std::atomic<void*>& spare : spare_stacks) {
    if (void* const stack = spare.exchange(nullptr)) return stack;
  }
  void* const stack = mmap(nullptr, kSignalStackSize, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) return nullptr;
  // Linux 6.13's guard page. One made with mprotect would count against the limit on mappings.
  constexpr int kInstallGuard = 102;
  madvise(stack, getpagesize(), kInstallGuard);
  return stack;
}

void ReturnStack(void* stack) {
  for (std::atomic<void*>& spare : spare_stacks) {
    void* none = nullptr;
    if (spare.compare_exchange_strong(none, stack)) return;
  }
  munmap(stack, kSignalStackSize);
}

// Whether the host turns its stack off, or sets one that the kernel accepts although it has no
// room for a signal of ours on top of one of its own.
bool IsUnusable(const stack_t& stack) {
  constexpr size_t kRoomToLeave = 768;
  const size_t stated = getauxval(AT_MINSIGSTKSZ);
  const size_t frame = stated != 0 ? std::min(stated, kSignalFrameSize) : kSignalFrameSize;
  return stack.ss_flags == SS_DISABLE ||
         (stack.ss_flags == 0 && stack.ss_size >= kKernelsLeastStack &&
          stack.ss_size < 2 * frame + kRoomToLeave);
}

int HookedSigaltstack(const stack_t* wanted, stack_t* previous) {
  // A thread that we did not see begin has none yet.
  if (own_signal_stack == nullptr && wanted != nullptr && wanted->ss_flags == 0 &&
      IsUnusable(*wanted) && InOwnProcess()) {
    const SavedErrno saved_errno;
    own_signal_stack = TakeStack();
  }
  if (own_signal_stack == nullptr) return real_sigaltstack(wanted, previous);
  const stack_t ours{own_signal_stack, 0, kSignalStackSize};
  const bool stands_in = wanted != nullptr && IsUnusable(*wanted);
  stack_t before{};
  if (real_sigaltstack(stands_in ? &ours : wanted, &before) != 0) return -1;
  if (before.ss_sp == own_signal_stack) before = hidden_stack;
  if (stands_in) hidden_stack = wanted->ss_flags == SS_DISABLE ? kNoStack : *wanted;
  if (previous != nullptr) *previous = before;
  return 0;
}

long SigaltstackSyscall(long /*number*/, long wanted, long previous, long, long, long) {
  return HookedSigaltstack(reinterpret_cast<const stack_t*>(wanted),
                           reinterpret_cast<stack_t*>(previous));
}

}  // namespace

void* ReserveSignalStack() noexcept {
  const SavedErrno saved_errno;
  return provides_stacks.load() ? TakeStack() : nullptr;
}

void ReleaseSignalStack(void* reserved) noexcept {
  if (reserved != nullptr) ReturnStack(reserved);
}

void OpenSignalStack(void* reserved) noexcept {
  if (own_signal_stack != nullptr) return ReleaseSignalStack(reserved);
  // Stacks may have been turned on while the thread was being created.
  own_signal_stack = reserved != nullptr ? reserved : ReserveSignalStack();
  stack_t current{};
  if (own_signal_stack == nullptr || real_sigaltstack(nullptr, &current) != 0 ||
      !IsUnusable(current)) {
    return;
  }
  hidden_stack = current;
  const stack_t ours{own_signal_stack, 0, kSignalStackSize};
  real_sigaltstack(&ours, nullptr);
}

void CloseSignalStack() noexcept {
  if (own_signal_stack == nullptr) return;
  stack_t current{};
  if (real_sigaltstack(nullptr, &current) != 0 ||
      (current.ss_sp == own_signal_stack && real_sigaltstack(&kNoStack, nullptr) != 0)) {
    return;
  }
  ReturnStack(std::exchange(own_signal_stack, nullptr));
}

void ProvideSignalStacks() {
  if (!provides_stacks.load()) {
    if (gettid() != getpid()) return;
    // Without the hook, the host could set a stack that our signal overflows.
    static const bool kHooked = [] {
      const Hook hook("sigaltstack", HookedSigaltstack, &real_sigaltstack, Hook::kInLibc);
      return InstallHooks({&hook, 1}).ok();
    }();
    if (!kHooked) return;
    HookSyscalls({SYS_sigaltstack}, SigaltstackSyscall);
    provides_stacks.store(true);
  }
  if (began_in_this_process.exchange(true)) return;
  if (gettid() == getpid()) OpenSignalStack(nullptr);
  SampleOnAlternateStacks();
}

}  // namespace prof
