#include "engines/lock/java_concurrent_locks.h"

#include <absl/strings/str_cat.h>

namespace prof {
namespace {

struct LockType {
  const char* blocker;
  bool names_owner;
};

// Conditions, futures, latches and queues park with other blockers, or with none.
constexpr std::array kLockTypes = {
    LockType{"java/util/concurrent/locks/ReentrantLock$Sync", true},
    LockType{"java/util/concurrent/locks/ReentrantReadWriteLock$Sync", true},
    LockType{"java/util/concurrent/locks/StampedLock", false},
    LockType{"java/util/concurrent/Semaphore$Sync", false},
};

}  // namespace

StatusOr<ConcurrentLocks> ConcurrentLocks::Find(JNIEnv& jni) {
  const char* missing = nullptr;
  const auto need = [&](auto found, const char* name) {
    if (found == nullptr) {
      jni.ExceptionClear();
      missing = name;
    }
    return found;
  };
  const auto field = [&](const char* type_name, const char* name, const char* signature) {
    jclass type = need(jni.FindClass(type_name), type_name);
    return type == nullptr ? nullptr : need(jni.GetFieldID(type, name, signature), name);
  };

  ConcurrentLocks locks;
  locks.park_blocker_ = field("java/lang/Thread", "parkBlocker", "Ljava/lang/Object;");
  locks.java_thread_ = field("java/lang/Thread", "eetop", "J");
  locks.owner_ = field("java/util/concurrent/locks/AbstractOwnableSynchronizer",
                       "exclusiveOwnerThread", "Ljava/lang/Thread;");
  static_assert(kLockTypes.size() == std::tuple_size_v<decltype(types_)>);
  for (size_t i = 0; i < kLockTypes.size(); ++i) {
    const char* const name = kLockTypes[i].blocker;
    jclass type = need(jni.FindClass(name), name);
    locks.types_[i] = need(static_cast<jclass>(jni.NewGlobalRef(type)), name);
  }
  if (missing != nullptr) return Failure(absl::StrCat("this JDK has no ", missing));
  return locks;
}

ConcurrentLocks::Awaited ConcurrentLocks::AwaitedBy(JNIEnv& jni, jthread thread) const {
  jobject blocker = jni.GetObjectField(thread, park_blocker_);
  if (blocker == nullptr) return {};
  for (size_t i = 0; i < types_.size(); ++i) {
    if (jni.IsInstanceOf(blocker, types_[i]) != JNI_FALSE) {
      return {blocker, kLockTypes[i].names_owner};
    }
  }
  return {};
}

uintptr_t ConcurrentLocks::OwnerOf(JNIEnv& jni, jobject lock) const {
  jobject owner = jni.GetObjectField(lock, owner_);
  if (owner == nullptr) return 0;
  const jlong java_thread = jni.GetLongField(owner, java_thread_);
  jni.DeleteLocalRef(owner);
  return static_cast<uintptr_t>(java_thread);
}

}  // namespace prof
