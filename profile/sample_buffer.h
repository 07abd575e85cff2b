// Carries raw samples from signal handlers and hooks to the collector.
// Context: Record() is safe in a signal handler: it never waits or allocates.
// Threads: any number of writers, and one that drains.
// When full: the sample is counted as dropped, with its weight.
//
// The buffer is a pool of blocks, each held by one thread at a time. A writer takes the first free
// block that has room and walks the stack straight into it. The collector swaps blocks out the same
// way, one by one, while writers use the others, so draining and rotation never stop an engine.
#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/mapped_array.h"
#include "base/wakeup.h"
#include "profile/event.h"
#include "profile/raw_frame.h"

namespace prof {

struct RawSample {
  int64_t time_ns = 0;  // On the monotonic clock.
  uint64_t weight = 0;
  uint32_t count = 1;
  uint32_t tid = 0;
  EventKind kind = EventKind::kCpu;
  // Set by the buffer.
  bool truncated = false;
  bool broken = false;
  uint32_t frame_count = 0;
};

class SampleBuffer {
 public:
  // Signals `filling` when about a quarter of `bytes` is waiting.
  SampleBuffer(size_t bytes, uint32_t max_depth, Wakeup& filling);

  // Calls `walk` to get the frames, unless the sample is dropped.
  void Record(const RawSample& sample, absl::FunctionRef<void(FrameList&)> walk) noexcept;

  // Visits every finished sample, except those in a block that a writer holds just now.
  void Drain(absl::FunctionRef<void(const RawSample&, std::span<const RawFrame>)> visit);

  // The drops since the last call, each counted as taken too.
  Tallies TakeDrops() noexcept;

  size_t bytes() const { return storage_.bytes(); }

 private:
  struct alignas(64) Block {
    std::atomic<bool> held;
    std::atomic<size_t> used;
  };
  struct Drops {
    std::atomic<uint64_t> count{0};
    std::atomic<uint64_t> weight{0};
  };

  std::byte* Start(size_t block) const noexcept { return &storage_[block * block_size_]; }

  const size_t max_frames_;
  const size_t max_sample_size_;
  const size_t block_size_;
  MappedArray<Block> blocks_;
  MappedArray<std::byte> storage_;
  std::atomic<size_t> full_blocks_{0};
  std::array<Drops, kEventKindCount> drops_;
  Wakeup& filling_;
};

}  // namespace prof
