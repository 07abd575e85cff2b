#include "engines/lock/native_lock_hooks.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <ctime>
#include <type_traits>

#include "base/clock.h"
#include "engines/lock/native_lock_state.h"
#include "host/fork.h"
#include "host/hooks.h"

namespace prof {
namespace {

PROF_WIPED_AT_FORK std::atomic<ContentionHandler> contention_handler{nullptr};

// The mutexes that have ever been contended, and those whose addresses hash like theirs.
constinit std::array<std::atomic<bool>, 4096> contended_mutexes{};

std::atomic<bool>& WasContended(const pthread_mutex_t* mutex) {
  return contended_mutexes[reinterpret_cast<uintptr_t>(mutex) * 0x9e3779b97f4a7c15 >> 52];
}

// Each Attempt() returns 0 if it took the lock, EBUSY if the real call will probably wait, and
// anything else if it has changed nothing and leaves the answer to the real call.
constexpr int kNotTried = -1;

struct Mutex {
  using Lock = pthread_mutex_t;
  // glibc's trylock is slower than its lock, so a glance has to do until there is contention. From
  // then on it would miss too many waits, by threads that saw the mutex free and lost the race.
  static bool NeedsAttempt(const Lock* mutex) {
    const bool was_contended = WasContended(mutex).load(std::memory_order_relaxed);
    return __builtin_expect(!LooksFree(mutex) || was_contended, false);
  }
  static int Attempt(Lock* mutex) {
    if (!IsHarmlessToTry(mutex)) return LooksFree(mutex) ? kNotTried : EBUSY;
    const int result = pthread_mutex_trylock(mutex);
    if (result == EBUSY && !WasContended(mutex).load()) WasContended(mutex).store(true);
    return result;
  }
};

template <int (*kTry)(pthread_rwlock_t*)>
struct Rwlock {
  using Lock = pthread_rwlock_t;
  static bool NeedsAttempt(const Lock* /*rwlock*/) { return true; }
  static int Attempt(Lock* rwlock) { return kTry(rwlock); }
};
using ForReading = Rwlock<pthread_rwlock_tryrdlock>;
using ForWriting = Rwlock<pthread_rwlock_trywrlock>;

// Whether the real call would take a free lock, given its other arguments. A mutex does not look
// at its deadline until it must wait, but an rwlock does.
bool Accepts(const void* /*lock*/) { return true; }
bool Accepts(const pthread_mutex_t* /*mutex*/, const timespec* /*deadline*/) { return true; }
bool Accepts(const pthread_rwlock_t* /*rwlock*/, const timespec* deadline) {
  return deadline != nullptr && deadline->tv_nsec >= 0 && deadline->tv_nsec < kSecond;
}
template <typename Lock>
bool Accepts(const Lock* lock, clockid_t clock, const timespec* deadline) {
  return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && Accepts(lock, deadline);
}

// Nothing here is noexcept or has a destructor, so that a cancelled thread can unwind through it.
template <typename Mode, typename... Deadline>
class LockHook {
 public:
  static Hook For(const char* name) { return {name, Call, &original_}; }

 private:
  using Lock = typename Mode::Lock;

  static int Call(Lock* lock, Deadline... deadline) {
    return Mode::NeedsAttempt(lock) ? TryFirst(lock, deadline...) : original_(lock, deadline...);
  }

  [[gnu::noinline]] static int TryFirst(Lock* lock, Deadline... deadline) {
    if (contention_handler.load(std::memory_order_relaxed) == nullptr ||
        !Accepts(lock, deadline...))
      return original_(lock, deadline...);
    const int attempt = Mode::Attempt(lock);
    if (attempt == 0) [[likely]] {
      return 0;
    }
    return attempt == EBUSY ? Wait(lock, deadline...) : original_(lock, deadline...);
  }

  [[gnu::noinline]] static int Wait(Lock* lock, Deadline... deadline) {
    const auto block = [&] { return original_(lock, deadline...); };
    const ContentionHandler handler = contention_handler.load();
    if (handler == nullptr) return block();
    return handler({reinterpret_cast<uintptr_t>(lock), std::is_same_v<Lock, pthread_rwlock_t>,
                    reinterpret_cast<uintptr_t>(original_), block});
  }

  static inline int (*original_)(Lock*, Deadline...) = nullptr;
};

template <typename Mode>
using TimedHook = LockHook<Mode, const timespec*>;
template <typename Mode>
using ClockHook = LockHook<Mode, clockid_t, const timespec*>;

Status Install() {
  AdoptThisProcess();
  const Hook lock_hooks[] = {
      LockHook<Mutex>::For("pthread_mutex_lock"),
      TimedHook<Mutex>::For("pthread_mutex_timedlock"),
      ClockHook<Mutex>::For("pthread_mutex_clocklock"),
      LockHook<ForReading>::For("pthread_rwlock_rdlock"),
      TimedHook<ForReading>::For("pthread_rwlock_timedrdlock"),
      ClockHook<ForReading>::For("pthread_rwlock_clockrdlock"),
      LockHook<ForWriting>::For("pthread_rwlock_wrlock"),
      TimedHook<ForWriting>::For("pthread_rwlock_timedwrlock"),
      ClockHook<ForWriting>::For("pthread_rwlock_clockwrlock"),
  };
  return InstallHooks(lock_hooks);
}

}  // namespace

Status InstallLockHooks() {
  static const Status* const outcome = new Status(Install());
  return *outcome;
}

void SetContentionHandler(ContentionHandler handler) noexcept { contention_handler.store(handler); }

}  // namespace prof
