#include "engines/lock/java_lock_owners.h"

#include "base/safe_memory.h"

namespace prof {
namespace {

// Values of ObjectMonitor::_owner that are no thread: 0 is none, and 2 a monitor being deflated.
constexpr uintptr_t kUnnamedOwner = 1;
constexpr uintptr_t kLastSpecialOwner = 2;

constexpr uintptr_t kMarkTagMask = 3;
constexpr uintptr_t kMarkTagMonitor = 2;
constexpr size_t kLockStackEntries = 8;

pid_t TidIn(const ThreadRecord* thread) { return thread == nullptr ? 0 : thread->tid.load(); }

}  // namespace

uintptr_t AddressOf(jobject local) noexcept { return SafeLoad(reinterpret_cast<uintptr_t>(local)); }

template <typename Predicate>
const ThreadRecord* JavaLockOwners::Find(uintptr_t key, Predicate matches) noexcept {
  const auto is_wanted = [&](uint32_t index) {
    const uintptr_t java_thread = threads_.At(index).java_thread.load();
    return java_thread != 0 && matches(java_thread);
  };
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  std::atomic<uint32_t>& hint = hints_[(key * kGoldenRatio >> 32) % hints_.size()];
  if (const uint32_t index = hint.load(); is_wanted(index)) return &threads_.At(index);
  for (uint32_t index = 1, limit = threads_.index_limit(); index < limit; ++index) {
    if (!is_wanted(index)) continue;
    hint = index;
    return &threads_.At(index);
  }
  return nullptr;
}

uintptr_t JavaLockOwners::AwaitedMonitor(jobject object) const noexcept {
  const ThreadRecord* const self = threads_.Current();
  const uintptr_t java_thread = self == nullptr ? 0 : self->java_thread.load();
  if (java_thread != 0 && vm_.monitor.pending >= 0) {
    if (const uintptr_t pending = SafeLoad(java_thread + vm_.monitor.pending)) return pending;
  }
  // Older releases set that field only after the event. There, the object's header always points
  // to its monitor.
  if (vm_.java_version > 11) return 0;
  const uintptr_t mark = SafeLoad(AddressOf(object));
  return (mark & kMarkTagMask) == kMarkTagMonitor ? mark - kMarkTagMonitor : 0;
}

uintptr_t JavaLockOwners::UnnamedOwnerOf(uintptr_t monitor, jobject object) noexcept {
  if (OwnerOf(monitor) != kUnnamedOwner) return 0;
  const uintptr_t address = AddressOf(object);
  const ThreadRecord* const owner =
      Find(address, [&](uintptr_t java_thread) { return IsInLockStack(address, java_thread); });
  return owner == nullptr ? 0 : NameAsOwner(owner->java_thread.load());
}

pid_t JavaLockOwners::HolderOf(uintptr_t monitor, uintptr_t unnamed_owner) noexcept {
  uintptr_t owner = OwnerOf(monitor);
  if (owner == kUnnamedOwner) owner = unnamed_owner;
  if (owner <= kLastSpecialOwner) return 0;
  // Before JDK 24 the owner may also be a lock record in the owning thread's stack.
  const bool may_be_in_stack = vm_.monitor.owner_id < 0;
  return TidIn(Find(owner, [&](uintptr_t java_thread) {
    return NameAsOwner(java_thread) == owner || (may_be_in_stack && IsInStack(owner, java_thread));
  }));
}

pid_t JavaLockOwners::TidOf(uintptr_t java_thread) noexcept {
  if (java_thread == 0) return 0;
  return TidIn(Find(java_thread, [&](uintptr_t other) { return other == java_thread; }));
}

uintptr_t JavaLockOwners::OwnerOf(uintptr_t monitor) const noexcept {
  return monitor == 0 || vm_.monitor.owner < 0 ? 0 : SafeLoad(monitor + vm_.monitor.owner);
}

// From JDK 24 on it is a Java thread id: on a carrier, that of the mounted virtual thread.
uintptr_t JavaLockOwners::NameAsOwner(uintptr_t java_thread) const noexcept {
  return vm_.monitor.owner_id < 0 ? java_thread : SafeLoad(java_thread + vm_.monitor.owner_id);
}

bool JavaLockOwners::IsInStack(uintptr_t address, uintptr_t java_thread) const noexcept {
  const uintptr_t base = SafeLoad(java_thread + vm_.thread.stack_base);
  return address < base && base - address <= SafeLoad(java_thread + vm_.thread.stack_size);
}

bool JavaLockOwners::IsInLockStack(uintptr_t object, uintptr_t java_thread) const noexcept {
  const auto& fields = vm_.monitor;
  if (fields.lock_stack < 0 || fields.lock_stack_top < 0 || fields.lock_stack_base < 0) {
    return false;
  }
  const uintptr_t stack = java_thread + fields.lock_stack;
  // The top is an offset from the thread.
  const uintptr_t top = java_thread + SafeLoad<uint32_t>(stack + fields.lock_stack_top);
  uintptr_t entry = stack + fields.lock_stack_base;
  for (size_t i = 0; i < kLockStackEntries && entry < top; ++i, entry += sizeof(uintptr_t)) {
    if (SafeLoad(entry) == object) return true;
  }
  return false;
}

}  // namespace prof
