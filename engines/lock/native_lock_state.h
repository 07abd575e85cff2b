// What the C library's own fields say about a pthread lock. They are part of glibc's ABI; with
// another library no holder is known. Context: safe in a hook.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include <cstddef>
#include <cstdint>

#include "base/safe_memory.h"

namespace prof {

#ifdef __GLIBC__

// False for robust and priority mutexes, which a failed attempt can change: trying a robust one
// that is beyond recovery leaves it locked, and trying a protected one sets the caller's priority.
inline bool IsHarmlessToTry(const pthread_mutex_t* mutex) noexcept {
  constexpr int kRobust = 16;
  constexpr int kInheritsPriority = 32;
  constexpr int kProtectsPriority = 64;
  return (__atomic_load_n(&mutex->__data.__kind, __ATOMIC_RELAXED) &
          (kRobust | kInheritsPriority | kProtectsPriority)) == 0;
}

// A glance, which another thread may falsify at once.
inline bool LooksFree(const pthread_mutex_t* mutex) noexcept {
  return __atomic_load_n(&mutex->__data.__owner, __ATOMIC_RELAXED) == 0;
}

// These two take the address of a lock that may have been freed, and so may return any number.
inline pid_t MutexOwner(uintptr_t mutex) noexcept {
  return SafeLoad<pid_t>(mutex + offsetof(pthread_mutex_t, __data.__owner));
}
inline pid_t RwlockWriter(uintptr_t rwlock) noexcept {
  return SafeLoad<pid_t>(rwlock + offsetof(pthread_rwlock_t, __data.__cur_writer));
}

#else

inline bool IsHarmlessToTry(const pthread_mutex_t* /*mutex*/) noexcept { return true; }
inline bool LooksFree(const pthread_mutex_t* /*mutex*/) noexcept { return false; }
inline pid_t MutexOwner(uintptr_t /*mutex*/) noexcept { return 0; }
inline pid_t RwlockWriter(uintptr_t /*rwlock*/) noexcept { return 0; }

#endif

}  // namespace prof
