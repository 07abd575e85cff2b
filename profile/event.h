// The kinds of event that a profile can hold, and the reasons for losing one.
// Context: safe in a signal handler.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace prof {

enum class EventKind : uint8_t {
  kCpu,
  kWall,
  kAlloc,       // On the Java heap.
  kLive,        // Of those, the ones that are still there. A snapshot.
  kLock,        // Waits for Java locks, with the waiter's stack.
  kLockHolder,  // The same time again, with the stack of the thread that held the lock.
  kNativeAlloc,
  kNativeLive,
  kNativeLock,
  kNativeLockHolder,
  kNativeFree,  // Of a sampled block. Has no stack or weight; only JFR readers need it.
  kCounter,     // A perf event other than CPU time, or calls of a method. See EngineInfo::event.
  kTrace,       // Calls of Java methods, each with its length. The method is the leaf.
};

// Stretches of time that a recording marks.
enum class EpisodeKind : uint8_t {
  kGcPause,
  kWindow,   // From the function `begin` to the function `end`.
  kTrigger,  // A `trigger` held.
};

enum class WeightUnit : uint8_t { kNanoseconds, kBytes, kEvents };

// As stored in files.
constexpr const char* SymbolOf(WeightUnit unit) {
  return std::array{"ns", "bytes", "events"}[static_cast<size_t>(unit)];
}
constexpr const char* NameOf(WeightUnit unit) {
  return unit == WeightUnit::kNanoseconds ? "nanoseconds" : SymbolOf(unit);
}

struct KindSpec {
  const char* name;
  WeightUnit unit;
  EventKind engine;  // The kind whose engine yields this one too.
};

// Indexed by EventKind. The names are stored in files.
inline constexpr std::array kKindSpecs = {
    KindSpec{"cpu", WeightUnit::kNanoseconds, EventKind::kCpu},
    KindSpec{"wall", WeightUnit::kNanoseconds, EventKind::kWall},
    KindSpec{"alloc", WeightUnit::kBytes, EventKind::kAlloc},
    KindSpec{"live", WeightUnit::kBytes, EventKind::kAlloc},
    KindSpec{"lock", WeightUnit::kNanoseconds, EventKind::kLock},
    KindSpec{"lockholder", WeightUnit::kNanoseconds, EventKind::kLock},
    KindSpec{"nativemem", WeightUnit::kBytes, EventKind::kNativeAlloc},
    KindSpec{"nativelive", WeightUnit::kBytes, EventKind::kNativeAlloc},
    KindSpec{"nativelock", WeightUnit::kNanoseconds, EventKind::kNativeLock},
    KindSpec{"nativelockholder", WeightUnit::kNanoseconds, EventKind::kNativeLock},
    KindSpec{"nativefree", WeightUnit::kBytes, EventKind::kNativeAlloc},
    KindSpec{"counter", WeightUnit::kEvents, EventKind::kCounter},
    KindSpec{"trace", WeightUnit::kNanoseconds, EventKind::kTrace},
};
inline constexpr size_t kEventKindCount = kKindSpecs.size();

constexpr const KindSpec& SpecOf(EventKind kind) { return kKindSpecs[static_cast<size_t>(kind)]; }

// The snapshot that goes with kAlloc or kNativeAlloc.
constexpr EventKind LiveKindOf(EventKind kind) {
  return kind == EventKind::kAlloc ? EventKind::kLive : EventKind::kNativeLive;
}
// The holder's view that goes with kLock or kNativeLock.
constexpr EventKind HolderKindOf(EventKind kind) {
  return kind == EventKind::kLock ? EventKind::kLockHolder : EventKind::kNativeLockHolder;
}

// What the thread was doing, for wall and holder samples; and how it waited, for Java lock samples.
enum class ThreadState : uint8_t {
  kRunning,  // On a CPU, or ready for one.
  kBlocked,  // For a Java lock: on a monitor.
  kParked,   // Only for a Java lock: on one of java.util.concurrent's.
};

// What became of one kind's samples. taken = written + dropped, always.
struct Tally {
  uint64_t taken = 0;
  uint64_t dropped = 0;         // No buffer had room.
  uint64_t dropped_weight = 0;  // What the dropped samples stood for.
  uint64_t broken = 0;          // Written, with a stack that ends in [broken: reason].
  uint64_t overflowed = 0;      // Written as [overflow], because memory was at its limit.

  Tally& operator+=(const Tally& other) noexcept {
    taken += other.taken;
    dropped += other.dropped;
    dropped_weight += other.dropped_weight;
    broken += other.broken;
    overflowed += other.overflowed;
    return *this;
  }
};

// Indexed by EventKind.
using Tallies = std::array<Tally, kEventKindCount>;

}  // namespace prof
