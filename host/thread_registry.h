// The host's threads: who they are, and when they come and go.
// Context: At(), Of() and Current() are safe in a signal handler; nothing else is. Threads: any.
// A thread that comes or goes takes one lock, briefly, and allocates nothing.
// When full: threads beyond kCapacity have no record and go unsampled; see overflowed().
#pragma once

#include <absl/functional/function_ref.h>
#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "base/hash_map.h"
#include "base/mapped_array.h"
#include "host/thread_record.h"

namespace prof {

// Safe in a signal handler, and makes a system call only the first time.
pid_t CurrentTid() noexcept;
// In a forked child, whose thread has a new one.
void ForgetCurrentTid() noexcept;

struct ThreadNames {
  std::string os_name;
  std::string java_name;
  int64_t java_id = 0;
};

// Called under the registry's lock, on the thread itself or on any other. Must not allocate.
class ThreadObserver {
 public:
  virtual void OnThreadStart(ThreadRecord& thread) = 0;
  // Also called for every live thread when the observer is removed.
  virtual void OnThreadEnd(ThreadRecord& thread) = 0;

 protected:
  ~ThreadObserver() = default;
};

class ThreadRegistry {
 public:
  static constexpr uint32_t kCapacity = 1 << 16;

  ThreadRegistry();
  ~ThreadRegistry();

  ThreadRecord& At(uint32_t index) const noexcept { return slots_[index % kCapacity].record; }
  // The calling thread's record, or null if it has none.
  ThreadRecord* Current() const noexcept { return Of(CurrentTid()); }
  // Any thread's, which may be ending.
  ThreadRecord* Of(pid_t tid) const noexcept;

  // The calling thread has just started, or is about to end.
  void EnterCurrent();
  void LeaveCurrent();
  // For a thread that may have a record already.
  void Add(pid_t tid);

  // Registers the thread if it is new. `java_thread` and `jni_env` may be 0 if unknown.
  void MarkJavaThread(pid_t tid, uintptr_t java_thread, uintptr_t jni_env, std::string java_name,
                      int64_t java_id);
  // The thread has left the JVM, whose structures for it are about to be freed. Keeps its name.
  void UnmarkJavaThread(pid_t tid);

  // The observer hears at once of the threads that are alive.
  void AddObserver(ThreadObserver& observer);
  void RemoveObserver(ThreadObserver& observer);

  // One past the highest index in use so far.
  uint32_t index_limit() const { return index_limit_.load(); }
  // Calls `visit` under the lock if a live thread has that index.
  void VisitIfLive(uint32_t index, absl::FunctionRef<void(ThreadRecord&)> visit);

  // Also knows sampled threads that ended in the last few seconds.
  ThreadNames Describe(pid_t tid) const;

  size_t live_count() const;
  // Slower, but also right about threads that have ended without telling us.
  bool HasLiveThreadBesides(pid_t tid) const;
  bool overflowed() const { return overflowed_.load(); }

  // These two read /proc, and so need private descriptors.
  // Finds threads that came or went without telling us. False if /proc cannot say.
  bool Scan();
  // Reads the names of threads that have been sampled since the last call.
  void RefreshNames();

 private:
  using OsName = std::array<char, 16>;
  static constexpr uint32_t kBuckets = 4096;

  // Index 0 is never used, and ends the lists.
  struct Slot {
    ThreadRecord record;
    std::atomic<uint32_t> next;  // In its bucket, or in the free list.
    bool has_java_name;
    OsName os_name;
  };
  struct Departed {
    pid_t tid;
    OsName os_name;
  };
  struct JavaName {
    std::string name;
    int64_t id;
    uint64_t departure;  // Its place in departed_, or 0 while the thread lives.
  };
  using Lock = std::lock_guard<std::mutex>;

  Slot* Find(pid_t tid) const noexcept;
  Slot* FindOrAdd(pid_t tid, const Lock& held);
  void Remove(Slot& slot, const Lock& held);
  void ReadName(Slot& slot);
  void Rename(Slot& slot, const OsName& name, const Lock& held);

  mutable std::mutex mutex_;
  MappedArray<Slot> slots_{kCapacity};
  MappedArray<std::atomic<uint32_t>> buckets_{kBuckets};
  std::atomic<uint32_t> index_limit_{1};
  uint32_t first_free_ = 0;
  size_t live_count_ = 0;
  std::atomic<bool> overflowed_{false};
  std::vector<ThreadObserver*> observers_;

  // The latest sampled threads to end, whose samples may still be waiting for a name.
  MappedArray<Departed> departed_{4096};
  uint64_t departures_ = 0;
  HashMap<pid_t, JavaName> java_names_;
};

}  // namespace prof
