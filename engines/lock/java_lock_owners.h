// Finds which thread owns a monitor by reading HotSpot's own structures, so with no safepoint.
// Context: never blocks, allocates or calls the JVM. Threads: any.
// Every read is racy and fault-guarded. An answer is a thread of the registry, or 0 for unknown.
#pragma once

#include <jni.h>
#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "host/thread_registry.h"
#include "host/vm_layout.h"

namespace prof {

// The address of the object behind a local reference. The collector may move it at any time.
uintptr_t AddressOf(jobject local) noexcept;

class JavaLockOwners {
 public:
  JavaLockOwners(const VmLayout& layout, const ThreadRegistry& threads)
      : vm_(layout), threads_(threads) {}

  // The ObjectMonitor of `object`, for which the calling thread is about to wait; or 0.
  uintptr_t AwaitedMonitor(jobject object) const noexcept;

  // A monitor that was made while another thread had its object locked may not name that thread.
  // This returns the name that it would have, which holds until the monitor names somebody; or 0.
  uintptr_t UnnamedOwnerOf(uintptr_t monitor, jobject object) noexcept;

  pid_t HolderOf(uintptr_t monitor, uintptr_t unnamed_owner) noexcept;

  // The kernel's id for a JavaThread.
  pid_t TidOf(uintptr_t java_thread) noexcept;

 private:
  // The first Java thread whose JavaThread `matches`, trying first the one last found for `key`.
  template <typename Predicate>
  const ThreadRecord* Find(uintptr_t key, Predicate matches) noexcept;

  uintptr_t OwnerOf(uintptr_t monitor) const noexcept;
  uintptr_t NameAsOwner(uintptr_t java_thread) const noexcept;
  bool IsInStack(uintptr_t address, uintptr_t java_thread) const noexcept;
  bool IsInLockStack(uintptr_t object, uintptr_t java_thread) const noexcept;

  const VmLayout& vm_;
  const ThreadRegistry& threads_;
  std::array<std::atomic<uint32_t>, 1024> hints_{};  // Indexes in the registry.
};

}  // namespace prof
