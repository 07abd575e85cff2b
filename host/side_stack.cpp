#include "host/side_stack.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>

#include "host/fork.h"
#include "host/signals.h"
#include "host/syscall_hook.h"

// In stack_switch_*.cpp.
extern "C" void prof_call_on_stack(void* argument, void (*function)(void*), char* top) noexcept;

namespace prof {
namespace {

constexpr size_t kSideStacks = 64;
constexpr size_t kSideStackSize = size_t{64} << 10;
// For a walk, and for the kernel's frame for a fault in one of its reads.
constexpr size_t kAmpleRoom = size_t{24} << 10;

constinit std::atomic<char*> side_stacks{nullptr};
PROF_WIPED_AT_FORK std::array<std::atomic<bool>, kSideStacks> side_stack_taken{};

void SetAlternateStack(const stack_t* wanted, stack_t* before) noexcept {
  RealSyscall(SYS_sigaltstack, reinterpret_cast<long>(wanted), reinterpret_cast<long>(before), 0, 0,
              0);
}

// False if none is free. The first ones are preferred, so that the others cost no memory.
bool RunOnSideStack(absl::FunctionRef<void()> work) noexcept {
  char* const all = side_stacks.load();
  for (size_t index = 0; all != nullptr && index < kSideStacks; ++index) {
    std::atomic<bool>& taken = side_stack_taken[index];
    if (taken.load(std::memory_order_relaxed) || taken.exchange(true)) continue;
    prof_call_on_stack(
        &work, [](void* function) { (*static_cast<decltype(work)*>(function))(); },
        all + (index + 1) * kSideStackSize);
    taken.store(false, std::memory_order_release);
    return true;
  }
  return false;
}

// Once we are off the alternate stack the kernel takes it to be free, and would put the frame for a
// fault on top of those that are there.
void RunOffAlternateStack(const stack_t& stack, absl::FunctionRef<void()> work) noexcept {
  stack_t before{nullptr, SS_DISABLE, 0};
  const bool moved = RunOnSideStack([&] {
    const stack_t none{nullptr, SS_DISABLE, 0};
    SetAlternateStack(&none, &before);
    work();
  });
  if (!moved) return work();
  // With SS_AUTODISARM it was off already, and is to stay so until the handler returns.
  if (before.ss_sp == stack.ss_sp) SetAlternateStack(&before, nullptr);
}

void RunWithRoom(const stack_t& alternate, absl::FunctionRef<void()> work) noexcept {
  const uintptr_t room = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) -
                         reinterpret_cast<uintptr_t>(alternate.ss_sp);
  if (room >= alternate.ss_size) {
    if (!RunOnSideStack(work)) work();
  } else if (room >= kAmpleRoom) {
    work();
  } else {
    RunOffAlternateStack(alternate, work);
  }
}

}  // namespace

void MakeSideStacks() noexcept {
  if (side_stacks.load() != nullptr) return;
  constexpr size_t kBytes = kSideStacks * kSideStackSize;
  void* const pages = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return;
  madvise(pages, kBytes, MADV_NOHUGEPAGE);
  char* none = nullptr;
  if (!side_stacks.compare_exchange_strong(none, static_cast<char*>(pages))) munmap(pages, kBytes);
}

void RunHandlerAside(const ucontext_t& interrupted, absl::FunctionRef<void()> work) noexcept {
  RunWithRoom(interrupted.uc_stack, work);
}

void RunHookAside(absl::FunctionRef<void()> work) noexcept {
  // The kernel's own sets, which are a sixteenth of the size of libc's.
  const SignalSet all_but_faults = ~(SetOf(SIGSEGV) | SetOf(SIGBUS));
  SignalSet previous = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all_but_faults, &previous, sizeof previous);
  stack_t alternate{};
  SetAlternateStack(nullptr, &alternate);
  RunWithRoom(alternate, work);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &previous, nullptr, sizeof previous);
}

}  // namespace prof
