// Notes which samples fall within each thread's life, so that totals hold however late the monitor
// looks. Context: never in a signal handler. Threads: any.
// When full: a thread's end goes unreported, and its last samples are lost.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/mapped_array.h"
#include "engines/wall/sample_times.h"
#include "host/thread_registry.h"

namespace prof {

class ThreadLives final : public ThreadObserver {
 public:
  // It owns the samples after `born`, up to and including `ended`.
  struct Life {
    uint32_t index;
    pid_t tid;
    int64_t born;
    int64_t ended;
  };

  explicit ThreadLives(const SampleTimes& times) : times_(times) {}

  void OnThreadStart(ThreadRecord& thread) override {
    const std::lock_guard lock(mutex_);
    born_[thread.index] = times_.DueBy(MonotonicNanos());
    tids_[thread.index].store(thread.tid.load());
  }

  void OnThreadEnd(ThreadRecord& thread) override {
    const std::lock_guard lock(mutex_);
    const Life life{thread.index, tids_[thread.index].exchange(0), born_[thread.index],
                    times_.DueBy(MonotonicNanos())};
    if (life.ended == life.born || ended_count_ == ended_.size()) return;
    ended_[ended_count_++] = life;
    thread.NoteSampled();  // So that its name is kept.
  }

  // 0 if no thread has that index.
  pid_t TidAt(uint32_t index) const { return tids_[index].load(); }

  Life At(uint32_t index) const {
    const std::lock_guard lock(mutex_);
    return {index, TidAt(index), born_[index], INT64_MAX};
  }

  // The lives that have ended since the last call, except those that own no sample.
  std::vector<Life> TakeEnded() {
    const std::lock_guard lock(mutex_);
    return {ended_.data(), ended_.data() + std::exchange(ended_count_, 0)};
  }

 private:
  const SampleTimes& times_;
  mutable std::mutex mutex_;
  MappedArray<std::atomic<pid_t>> tids_{ThreadRegistry::kCapacity};
  MappedArray<int64_t> born_{ThreadRegistry::kCapacity};
  MappedArray<Life> ended_{ThreadRegistry::kCapacity};
  size_t ended_count_ = 0;
};

}  // namespace prof
