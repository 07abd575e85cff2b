// What the hot path knows about one of the host's threads.
// Context: safe in a signal handler. Records are reused, but never unmapped.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>

namespace prof {

struct ThreadRecord {
  std::atomic<pid_t> tid;  // 0 while the record is free.
  uint32_t index;          // Small and unique among live threads; engines key their state by it.
  // HotSpot's JavaThread* and JNIEnv*. 0 if it is no Java thread, or the JVM has not said.
  std::atomic<uintptr_t> java_thread;
  std::atomic<uintptr_t> jni_env;
  std::atomic<int64_t> java_id;
  std::atomic<bool> is_chosen;  // By the program, for a bare `filter`.
  // Set by whoever samples the thread, so that the registry reads its name, and keeps it a while.
  std::atomic<bool> sampled;
  std::atomic<bool> name_wanted;

  void NoteSampled() noexcept {
    sampled.store(true, std::memory_order_relaxed);
    name_wanted.store(true, std::memory_order_relaxed);
  }
};

}  // namespace prof
