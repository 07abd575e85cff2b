// What we know of java.util.concurrent: which parks are waits for a lock, and who owns that lock.
// Context: on a thread attached to the JVM. Threads: any, once found. Runs no Java code after that.
#pragma once

#include <jvmti.h>

#include <array>
#include <cstdint>

#include "base/status.h"

namespace prof {

class ConcurrentLocks {
 public:
  struct Awaited {
    jobject lock = nullptr;  // A local reference; null if the thread waits for something else.
    bool names_owner = false;
  };

  // The result holds global references, which are never released.
  static StatusOr<ConcurrentLocks> Find(JNIEnv& jni);

  // For a thread that is about to park.
  Awaited AwaitedBy(JNIEnv& jni, jthread thread) const;

  // For a lock that names its owner: that thread's JavaThread, or 0 if it is free, held for
  // reading, or held by a virtual thread.
  uintptr_t OwnerOf(JNIEnv& jni, jobject lock) const;

 private:
  std::array<jclass, 4> types_{};
  jfieldID park_blocker_ = nullptr;
  jfieldID java_thread_ = nullptr;
  jfieldID owner_ = nullptr;
};

}  // namespace prof
