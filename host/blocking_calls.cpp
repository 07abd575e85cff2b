#include "host/blocking_calls.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <mutex>
#include <utility>

#include "base/clock.h"
#include "base/mapped_array.h"
#include "base/safe_memory.h"
#include "base/saved_errno.h"
#include "host/fork.h"
#include "host/hooks.h"
#include "host/identity_calls.h"

namespace prof {
namespace {

// Every function below takes at most six integers or pointers, and returns one.
using AnyCall = long (*)(long, long, long, long, long, long);

// Those that a signal can end early, and the common long waits. Waits for locks are left out: they
// are called far more often than they block, and a signal does them no harm.
// clang-format off
constexpr std::array kBlockingCalls = {
    "nanosleep", "clock_nanosleep", "usleep", "sleep", "thrd_sleep", "pause",
    "poll", "__poll_chk", "ppoll", "__ppoll_chk", "select", "pselect",
    "epoll_wait", "epoll_pwait", "epoll_pwait2",
    "read", "__read_chk", "readv", "write", "writev", "sendfile", "sendfile64",
    "recv", "__recv_chk", "recvfrom", "__recvfrom_chk", "recvmsg", "recvmmsg",
    "send", "sendto", "sendmsg", "sendmmsg", "accept", "accept4", "connect",
    "sem_wait", "sem_timedwait", "sem_clockwait", "semop", "semtimedop", "msgrcv", "msgsnd",
    "sigsuspend", "sigwait", "sigwaitinfo", "sigtimedwait", "waitpid",
    "pthread_cond_wait", "pthread_cond_timedwait", "pthread_cond_clockwait",
    "pthread_barrier_wait", "pthread_join",
};
// clang-format on

// On the hook's stack. A cancellation or a longjmp leaves it behind, and the seal shows when it has
// been overwritten.
struct Note {
  BlockingCall call;
  uintptr_t seal;
};

uintptr_t Seal(uintptr_t note, pid_t tid) noexcept { return ~note ^ static_cast<uintptr_t>(tid); }

struct alignas(64) Slot {
  std::atomic<uintptr_t> note;
};

constinit std::atomic<const ThreadRegistry*> registry{nullptr};
constinit const MappedArray<Slot>* slot_array = nullptr;
constinit std::atomic<Slot*> slots{nullptr};  // By thread index.
PROF_WIPED_AT_FORK std::atomic<const ThreadRecord*> being_signalled{nullptr};
constinit std::array<AnyCall, kBlockingCalls.size()> real_blocking_calls{};

// Each system call here takes delivery of the signal, if it has been sent.
[[gnu::noinline]] void AwaitSignal(const ThreadRecord& thread) noexcept {
  const SavedErrno saved_errno;
  const timespec pause = ToTimespec(50 * kMicrosecond);
  while (being_signalled.load() == &thread && InOwnProcess()) {
    syscall(SYS_nanosleep, &pause, nullptr);
  }
  syscall(SYS_getpid);
}

// Has nothing to clean up, so that a cancellation can unwind through it.
[[gnu::noinline]] long CallNoted(long a, long b, long c, long d, long e, long f, AnyCall real) {
  const ThreadRecord* const thread = registry.load()->Current();
  if (thread == nullptr) return real(a, b, c, d, e, f);
  Note note{{reinterpret_cast<uintptr_t>(real), Registers::Here()}};
  const auto address = reinterpret_cast<uintptr_t>(&note);
  note.seal = Seal(address, thread->tid.load());
  std::atomic<uintptr_t>& published = slots.load()[thread->index].note;
  published.store(address);
  if (being_signalled.load() == thread) AwaitSignal(*thread);
  const long result = real(a, b, c, d, e, f);
  published.store(0, std::memory_order_release);
  return result;
}

template <size_t kIndex>
long HookedBlockingCall(long a, long b, long c, long d, long e, long f) {
  return CallNoted(a, b, c, d, e, f, real_blocking_calls[kIndex]);
}

// A refusal leaves calls unknown, which those who ask must allow for anyway.
template <size_t... kIndex>
void InstallBlockingHooks(std::index_sequence<kIndex...> /*all*/) {
  const std::array hooks = {
      Hook(kBlockingCalls[kIndex], HookedBlockingCall<kIndex>, &real_blocking_calls[kIndex])...};
  InstallHooks(hooks).IgnoreError();
}

void Adopt(const ThreadRegistry& threads) {
  registry.store(&threads);
  AdoptThisProcess();
}

}  // namespace

void HookBlockingCalls(const ThreadRegistry& threads) {
  Adopt(threads);
  static std::once_flag hooked;
  std::call_once(hooked, [] {
    try {
      slot_array = new MappedArray<Slot>(ThreadRegistry::kCapacity);
      slots.store(slot_array->data());
      InstallBlockingHooks(std::make_index_sequence<kBlockingCalls.size()>());
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
      // The caller may be the host.
    }
  });
}

void WaitAsIfHooked(absl::FunctionRef<void()> wait) {
  if (slots.load() == nullptr || registry.load() == nullptr) return wait();
  const AnyCall call = [](long function, long, long, long, long, long) {
    (*reinterpret_cast<decltype(wait)*>(function))();
    return 0L;
  };
  CallNoted(reinterpret_cast<long>(&wait), 0, 0, 0, 0, 0, call);
}

void HookBlockingCallsBeforeSetuid(const ThreadRegistry& threads) {
  Adopt(threads);
  if (prctl(PR_GET_DUMPABLE) != 1 && geteuid() != 0) return HookBlockingCalls(threads);
  // Before the call, because libc interrupts every thread to change its identity too, and each then
  // begins its wait anew.
  BeforeIdentityChanges([] { HookBlockingCalls(*registry.load()); });
}

std::optional<BlockingCall> BlockingCallOf(const ThreadRecord& thread) {
  const Slot* const all = slots.load();
  const uintptr_t address = all == nullptr ? 0 : all[thread.index].note.load();
  Note note;
  if (address == 0 || !SafeCopy(&note, address, sizeof note) ||
      note.seal != Seal(address, thread.tid.load())) {
    return std::nullopt;
  }
  return note.call;
}

bool SignalOutsideBlockingCalls(const ThreadRecord& thread, absl::FunctionRef<void()> send_signal) {
  being_signalled.store(&thread);
  const bool is_outside = !BlockingCallOf(thread);
  if (is_outside) send_signal();
  being_signalled.store(nullptr);
  return is_outside;
}

}  // namespace prof
