// What is remembered of each Java wait in progress. It cannot live on the waiter's stack, because a
// virtual thread may wait for a monitor without one.
// Context: never blocks or allocates. Threads: any. When full: Take() returns null.
#pragma once

#include <jni.h>
#include <sys/types.h>

#include <atomic>
#include <cstdint>

#include "base/mapped_array.h"
#include "engines/lock/lock_waits.h"

namespace prof {

class JavaLockOwners;
class ParkOwnerWatch;

// Other threads may read the atomic members even after the wait, and then see those of a later one.
struct JavaWait {
  // For a monitor.
  LockWaits::Wait wait;
  std::atomic<JavaLockOwners*> owners;
  std::atomic<uintptr_t> monitor;
  std::atomic<uintptr_t> first_owner;  // See JavaLockOwners::UnnamedOwnerOf.

  int64_t mounted_ns;  // When its virtual thread came back to a carrier, or 0.
  JavaWait* watched;   // For the park of a virtual thread, whose `wait` is here too.

  // For a park.
  std::atomic<ParkOwnerWatch*> watch;
  std::atomic<jobject> lock;
  std::atomic<int64_t> holder_seen_ns;
  std::atomic<pid_t> holder;

  std::atomic<uint32_t> next_free;
};

class JavaWaitTable {
 public:
  static constexpr uint32_t kCapacity = 1 << 17;

  JavaWait* Take() noexcept {
    uint64_t head = free_.load();
    while (const auto index = static_cast<uint32_t>(head)) {
      if (free_.compare_exchange_weak(head, NextHead(head, waits_[index].next_free.load()))) {
        return &waits_[index];
      }
    }
    uint32_t index = limit_.load();
    while (index <= kCapacity) {
      if (limit_.compare_exchange_weak(index, index + 1)) return &waits_[index];
    }
    overflowed_ = true;
    return nullptr;
  }

  void GiveBack(JavaWait& wait) noexcept {
    uint64_t head = free_.load();
    do {
      wait.next_free = static_cast<uint32_t>(head);
    } while (!free_.compare_exchange_weak(head, NextHead(head, IndexOf(wait))));
  }

  // Indexes run from 1 to below limit().
  uint32_t IndexOf(const JavaWait& wait) const noexcept {
    return static_cast<uint32_t>(&wait - waits_.data());
  }
  JavaWait& At(uint32_t index) const noexcept { return waits_[index]; }
  uint32_t limit() const noexcept { return limit_.load(); }
  bool overflowed() const noexcept { return overflowed_.load(); }

 private:
  // The upper half counts changes, so that a head that went and came back is not mistaken.
  static uint64_t NextHead(uint64_t head, uint32_t index) noexcept {
    return ((head >> 32) + 1) << 32 | index;
  }

  MappedArray<JavaWait> waits_{kCapacity + 1};
  std::atomic<uint64_t> free_{0};
  std::atomic<uint32_t> limit_{1};
  std::atomic<bool> overflowed_{false};
};

}  // namespace prof
