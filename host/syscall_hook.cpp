#include "host/syscall_hook.h"

#include <unistd.h>

#include <array>
#include <atomic>

#include "host/hooks.h"

namespace prof {
namespace {

constinit std::array<std::atomic<SyscallHandler>, 512> handlers{};
constinit std::atomic_flag is_hooked;
long (*real_syscall)(long, long, long, long, long, long, long) = nullptr;

// Ends in a tail call, so that futex() and the like keep their stacks.
long HookedSyscall(long number, long a, long b, long c, long d, long e, long f) {
  if (static_cast<unsigned long>(number) < handlers.size()) {
    if (const SyscallHandler handler = handlers[number].load()) [[unlikely]] {
      return handler(number, a, b, c, d, e);
    }
  }
  return real_syscall(number, a, b, c, d, e, f);
}

}  // namespace

void HookSyscalls(std::initializer_list<long> numbers, SyscallHandler handler) {
  for (const long number : numbers) handlers[number].store(handler);
  if (is_hooked.test_and_set()) return;
  const Hook hook("syscall", HookedSyscall, &real_syscall, Hook::kInLibc);
  // The hook on pthread_create fails alike, and its owner reports that.
  InstallHooks({&hook, 1}).IgnoreError();
}

long RealSyscall(long number, long a, long b, long c, long d, long e) {
  return real_syscall != nullptr ? real_syscall(number, a, b, c, d, e, 0)
                                 : syscall(number, a, b, c, d, e);
}

}  // namespace prof
