// Keeps track of who holds the java.util.concurrent locks that threads are parked on. Their owner
// is a field in the Java heap, which LockWaits may not read, so a thread of ours reads it for as
// long as LockWaits keeps asking.
// Context: Holder() never blocks or calls the JVM. Threads: any.
#pragma once

#include <jni.h>
#include <sys/types.h>

#include <atomic>
#include <cstdint>

#include "base/status.h"
#include "base/wakeup.h"
#include "engines/lock/java_concurrent_locks.h"
#include "engines/lock/java_lock_owners.h"
#include "engines/lock/java_wait_table.h"
#include "host/jvm.h"
#include "host/own_thread.h"

namespace prof {

class ParkOwnerWatch {
 public:
  ParkOwnerWatch(Jvm& jvm, const ConcurrentLocks& locks, JavaLockOwners& owners,
                 JavaWaitTable& table)
      : jvm_(jvm), locks_(locks), owners_(owners), table_(table) {}

  // On a thread that shares the host's descriptors.
  Status Start();
  // After the last Watch() and Unwatch(). Lets go of the locks that are still watched.
  void Stop();

  // On the waiter. `lock` names its owner. Null if there is no room.
  JavaWait* Watch(JNIEnv& jni, jobject lock);
  void Refresh(JNIEnv& jni, JavaWait& wait, jobject lock);
  void Unwatch(JNIEnv& jni, JavaWait& wait);

  // A LockWaits::FindHolder, whose cookie is the result of Watch(). 0 rather than a stale answer.
  static pid_t Holder(uintptr_t cookie) noexcept;

 private:
  void Run();
  void RefreshWhileAsked();
  void RefreshAll(JNIEnv& jni);
  void Release(JNIEnv& jni, JavaWait& wait, jobject lock);

  Jvm& jvm_;
  const ConcurrentLocks& locks_;
  JavaLockOwners& owners_;
  JavaWaitTable& table_;
  bool any_watched_ = false;  // At the last refresh.
  std::atomic<bool> stopping_{false};
  Wakeup asked_;
  Wakeup stop_;
  OwnThread thread_;
};

}  // namespace prof
