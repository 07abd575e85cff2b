// What the C library's own fields say about a pthread lock. They are part of glibc's ABI; musl
// records the holder of few locks. Context: safe in a hook.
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

// musl's mutex begins with its type, and then the word that is locked.
inline int MutexType(const pthread_mutex_t* mutex) noexcept {
  return __atomic_load_n(&mutex->__u.__i[0], __ATOMIC_RELAXED);
}

// Trying a robust mutex whose holder has died takes it.
inline bool IsHarmlessToTry(const pthread_mutex_t* mutex) noexcept {
  constexpr int kRobust = 4;
  constexpr int kInheritsPriority = 8;
  return (MutexType(mutex) & (kRobust | kInheritsPriority)) == 0;
}

inline bool LooksFree(const pthread_mutex_t* mutex) noexcept {
  return __atomic_load_n(&mutex->__u.__i[1], __ATOMIC_RELAXED) == 0;
}

// The word has the holder's id unless the mutex is of the default type.
inline pid_t MutexOwner(uintptr_t mutex) noexcept {
  constexpr int kTypeBits = 15;
  constexpr pid_t kIdBits = 0x3fffffff;
  if ((SafeLoad<int>(mutex) & kTypeBits) == PTHREAD_MUTEX_NORMAL) return 0;
  return SafeLoad<pid_t>(mutex + sizeof(int)) & kIdBits;
}
inline pid_t RwlockWriter(uintptr_t /*rwlock*/) noexcept { return 0; }

#endif

}  // namespace prof
