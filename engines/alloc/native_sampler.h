// Turns one recording's sampled blocks, and their frees, into samples and tickets.
// Context: all but the constructor and destructor is safe in a hook, apart from errno.
// Threads: any. When full: a block is still recorded, but its free is not.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <optional>

#include "engines/alloc/block_table.h"
#include "engines/alloc/byte_countdown.h"
#include "engines/alloc/native_alloc_engine.h"

namespace prof {

// A sampled block that is about to be freed or resized. It is out of the table, because the
// allocator may hand its address to another thread before the call returns.
struct DetachedBlock {
  uintptr_t address = 0;  // 0 for none.
  LiveTicket ticket = kNoTicket;
  int64_t time_ns = 0;
  uint64_t epoch = 0;
};

class NativeSampler {
 public:
  NativeSampler(const NativeAllocSettings& settings, const EngineContext& context,
                BlockFilter& filter, uint64_t epoch);

  // Tells this sampler from earlier and later ones.
  uint64_t epoch() const noexcept { return epoch_; }
  // In force now.
  uint64_t interval() const noexcept {
    return LoweredInterval(settings_.interval_bytes, slowdown_);
  }
  void SlowDown(uint32_t factor) noexcept { slowdown_.store(factor); }
  CostMeter& costs() const noexcept { return costs_; }
  uint64_t SeedForThread() noexcept;
  bool InForkedChild() const noexcept;
  // Whether any block has found no ticket, or no room in the table.
  bool overflowed() const noexcept { return overflowed_.load(); }

  void RecordBlock(uintptr_t address, uint64_t size, uint64_t weight, uintptr_t function) noexcept;

  // Follow with one of the other two, unless there is no such block.
  DetachedBlock Detach(uintptr_t address) noexcept;
  void RecordFree(const DetachedBlock& block) noexcept;
  void Reattach(const DetachedBlock& block) noexcept;

 private:
  // If that fails, the ticket is returned.
  bool Track(uintptr_t address, LiveTicket ticket) noexcept;

  const NativeAllocSettings settings_;
  SampleRecorder& recorder_;
  LiveTickets& tickets_;
  CostMeter& costs_;
  const uint64_t epoch_;
  const pid_t pid_;
  std::atomic<uint64_t> next_seed_;
  std::atomic<uint32_t> slowdown_{1};
  std::atomic<bool> overflowed_{false};
  BlockTable blocks_;
};

}  // namespace prof
