#include "host/thread_registry.h"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "base/thread_local.h"
#include "host/gettid.h"
#include "host/own_thread.h"
#include "host/proc_files.h"

namespace prof {
namespace {

// Saves a system call for each look-up.
PROF_THREAD_LOCAL pid_t cached_tid = 0;

bool IsAlive(pid_t tid) { return ReadClock(ThreadCpuClock(tid)) >= 0; }

}  // namespace

pid_t CurrentTid() noexcept {
  if (cached_tid == 0) cached_tid = gettid();
  return cached_tid;
}

void ForgetCurrentTid() noexcept { cached_tid = 0; }

ThreadRegistry::ThreadRegistry() = default;
ThreadRegistry::~ThreadRegistry() = default;

// Without the lock this can miss a thread whose neighbour is being removed, but is never wrong.
ThreadRegistry::Slot* ThreadRegistry::Find(pid_t tid) const noexcept {
  uint32_t index = buckets_[tid % kBuckets].load();
  for (uint32_t steps = 0; index != 0 && steps < kCapacity; ++steps) {
    Slot& slot = slots_[index];
    if (slot.record.tid.load() == tid) return &slot;
    index = slot.next.load();
  }
  return nullptr;
}

ThreadRecord* ThreadRegistry::Of(pid_t tid) const noexcept {
  Slot* const slot = tid > 0 ? Find(tid) : nullptr;
  return slot != nullptr ? &slot->record : nullptr;
}

ThreadRegistry::Slot* ThreadRegistry::FindOrAdd(pid_t tid, const Lock& /*held*/) {
  if (Slot* const known = Find(tid)) return known;
  uint32_t index = first_free_;
  if (index != 0) {
    first_free_ = slots_[index].next.load();
  } else if (index_limit_.load() < kCapacity) {
    index = index_limit_.fetch_add(1);
  } else {
    overflowed_.store(true);
    return nullptr;
  }
  Slot& slot = slots_[index];
  slot.has_java_name = false;
  slot.os_name = {};
  slot.record.index = index;
  slot.record.java_thread.store(0);
  slot.record.jni_env.store(0);
  slot.record.java_id.store(0);
  slot.record.is_chosen.store(false);
  slot.record.sampled.store(false);
  slot.record.name_wanted.store(false);
  slot.record.tid.store(tid);
  std::atomic<uint32_t>& bucket = buckets_[tid % kBuckets];
  slot.next.store(bucket.load());
  bucket.store(index);
  ++live_count_;
  for (ThreadObserver* observer : observers_) observer->OnThreadStart(slot.record);
  return &slot;
}

void ThreadRegistry::Remove(Slot& slot, const Lock& /*held*/) {
  for (ThreadObserver* observer : observers_) observer->OnThreadEnd(slot.record);
  const pid_t tid = slot.record.tid.load();
  if (slot.record.sampled.load()) {
    if (tid == CurrentTid()) prctl(PR_GET_NAME, slot.os_name.data());
    Departed& oldest = departed_[++departures_ % departed_.size()];
    const auto stale = java_names_.find(oldest.tid);
    if (stale != java_names_.end() && stale->second.departure != 0 &&
        stale->second.departure + departed_.size() == departures_) {
      java_names_.erase(stale);
    }
    oldest = {tid, slot.os_name};
    if (slot.has_java_name) java_names_.at(tid).departure = departures_;
  } else if (slot.has_java_name) {
    java_names_.erase(tid);
  }

  std::atomic<uint32_t>* link = &buckets_[tid % kBuckets];
  while (link->load() != slot.record.index) link = &slots_[link->load()].next;
  link->store(slot.next.load());
  slot.record.tid.store(0);
  slot.next.store(first_free_);
  first_free_ = slot.record.index;
  --live_count_;
}

void ThreadRegistry::EnterCurrent() {
  const Lock lock(mutex_);
  // Either a scan was quicker, or the id last belonged to a thread that left without telling us.
  if (Slot* const stale = Find(CurrentTid())) Remove(*stale, lock);
  FindOrAdd(CurrentTid(), lock);
}

void ThreadRegistry::LeaveCurrent() {
  const Lock lock(mutex_);
  if (Slot* const slot = Find(CurrentTid())) Remove(*slot, lock);
}

void ThreadRegistry::Add(pid_t tid) {
  if (IsOwnThread(tid)) return;
  const Lock lock(mutex_);
  FindOrAdd(tid, lock);
}

void ThreadRegistry::MarkJavaThread(pid_t tid, uintptr_t java_thread, uintptr_t jni_env,
                                    std::string java_name, int64_t java_id) {
  if (IsOwnThread(tid)) return;
  const Lock lock(mutex_);
  Slot* const slot = FindOrAdd(tid, lock);
  if (slot == nullptr) return;
  slot->record.java_id.store(java_id);
  slot->record.java_thread.store(java_thread);
  slot->record.jni_env.store(jni_env);
  // The main thread comes back under this name only to shut the VM down.
  if (slot->has_java_name && java_name == "DestroyJavaVM") return;
  java_names_[tid] = {std::move(java_name), java_id, 0};
  slot->has_java_name = true;
}

void ThreadRegistry::UnmarkJavaThread(pid_t tid) {
  const Lock lock(mutex_);
  if (Slot* const slot = Find(tid)) {
    slot->record.java_thread.store(0);
    slot->record.jni_env.store(0);
  }
}

void ThreadRegistry::AddObserver(ThreadObserver& observer) {
  const Lock lock(mutex_);
  observers_.push_back(&observer);
  for (uint32_t index = 1; index < index_limit(); ++index) {
    if (At(index).tid.load() != 0) observer.OnThreadStart(At(index));
  }
}

void ThreadRegistry::RemoveObserver(ThreadObserver& observer) {
  const Lock lock(mutex_);
  if (std::erase(observers_, &observer) == 0) return;
  for (uint32_t index = 1; index < index_limit(); ++index) {
    if (At(index).tid.load() != 0) observer.OnThreadEnd(At(index));
  }
}

void ThreadRegistry::VisitIfLive(uint32_t index, absl::FunctionRef<void(ThreadRecord&)> visit) {
  const Lock lock(mutex_);
  if (At(index).tid.load() != 0) visit(At(index));
}

ThreadNames ThreadRegistry::Describe(pid_t tid) const {
  const Lock lock(mutex_);
  ThreadNames names;
  if (tid == 0) return names;
  const Slot* const slot = Find(tid);
  if (slot != nullptr) names.os_name = slot->os_name.data();
  // A scan may have found the thread again on its way out, so a live record can lack the name.
  const uint64_t remembered = std::min<uint64_t>(departures_, departed_.size());
  for (uint64_t age = 0; names.os_name.empty() && age < remembered; ++age) {
    const Departed& departed = departed_[(departures_ - age) % departed_.size()];
    if (departed.tid == tid) names.os_name = departed.os_name.data();
  }
  const auto java = java_names_.find(tid);
  if (java != java_names_.end() &&
      (slot == nullptr || slot->has_java_name || !slot->record.sampled.load())) {
    names.java_name = java->second.name;
    names.java_id = java->second.id;
  }
  return names;
}

size_t ThreadRegistry::live_count() const {
  const Lock lock(mutex_);
  return live_count_;
}

bool ThreadRegistry::HasLiveThreadBesides(pid_t tid) const {
  for (uint32_t index = 1; index < index_limit(); ++index) {
    const pid_t other = At(index).tid.load();
    if (other != 0 && other != tid && IsAlive(other)) return true;
  }
  return false;
}

bool ThreadRegistry::Scan() {
  std::vector<pid_t> tids = ListThreads();
  std::vector<pid_t> found;
  std::copy_if(tids.begin(), tids.end(), std::back_inserter(found),
               [&](pid_t tid) { return Find(tid) == nullptr; });
  for (const pid_t tid : found) Add(tid);
  // Such a thread will not tell us of its end, after which its name is gone.
  for (const pid_t tid : found) {
    if (Slot* const slot = Find(tid)) ReadName(*slot);
  }
  std::sort(tids.begin(), tids.end());
  for (uint32_t index = 1; index < index_limit(); ++index) {
    const pid_t tid = At(index).tid.load();
    if (tid == 0 || std::binary_search(tids.begin(), tids.end(), tid)) continue;
    const Lock lock(mutex_);
    // It may have started since the listing.
    if (At(index).tid.load() == tid && !IsAlive(tid)) Remove(slots_[index], lock);
  }
  return !tids.empty();
}

void ThreadRegistry::Rename(Slot& slot, const OsName& name, const Lock& /*held*/) {
  const bool changed = slot.os_name[0] != '\0' && slot.os_name != name;
  slot.os_name = name;
  // Thread.setName sends no event, but it does set the first 15 characters as the system's name.
  if (changed && slot.has_java_name) {
    std::string& java_name = java_names_.at(slot.record.tid.load()).name;
    if (!absl::StartsWith(java_name, name.data())) java_name = name.data();
  }
}

void ThreadRegistry::ReadName(Slot& slot) {
  const pid_t tid = slot.record.tid.load();
  const std::optional<std::string> line = ReadThreadFile(tid, "comm");
  if (!line) return;
  OsName name{};
  absl::StripSuffix(*line, "\n").copy(name.data(), name.size() - 1);
  const Lock lock(mutex_);
  if (slot.record.tid.load() == tid) Rename(slot, name, lock);
}

void ThreadRegistry::RefreshNames() {
  for (uint32_t index = 1; index < index_limit(); ++index) {
    if (At(index).name_wanted.exchange(false)) ReadName(slots_[index]);
  }
}

}  // namespace prof
