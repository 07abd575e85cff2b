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
#include <absl/strings/string_view.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/mapped_array.h"
#include "base/wakeup.h"
#include "profile/event.h"
#include "profile/live_tickets.h"
#include "profile/raw_frame.h"
#include "profile/thread_context.h"

namespace prof {

// What a thread was working on.
struct Work {
  ThreadContext context;
  int64_t virtual_id = 0;  // Of the virtual thread, if it is one.
};

// The fields mean what they do in Sample.
struct RawSample {
  int64_t time_ns = 0;  // On the monotonic clock.
  uint64_t weight = 0;
  uint32_t count = 1;
  uint32_t tid = 0;
  uint64_t size = 0;
  uint64_t address = 0;
  LiveTicket ticket = kNoTicket;  // For an allocation, under `live`.
  uint32_t holder_tid = 0;
  EventKind kind = EventKind::kCpu;
  ThreadState state = ThreadState::kRunning;
  // Each becomes a root frame, unless it is negative.
  int16_t cpu = -1;
  int8_t scheduling_policy = -1;
  // With either of these, `size` is its length, and it has no kind or stack.
  bool is_span = false;
  std::optional<EpisodeKind> episode;
  // For SampleRecorder: the engine has seen to it that the weight lies within windows; and Admit()
  // has taken it.
  bool is_in_window = false;
  bool is_admitted = false;
  std::optional<Work> work;  // If unset, SampleRecorder takes the thread's present work.
};

// A sample as the buffer gives it back. The views last only for the visit.
struct StoredSample {
  const RawSample& sample;
  std::span<const RawFrame> frames;
  absl::string_view class_name;
  bool truncated;
  bool broken;
};

class SampleBuffer {
 public:
  static constexpr size_t kMaxClassName = 512;

  // Signals `filling` when about a quarter of `bytes` is waiting.
  SampleBuffer(size_t bytes, uint32_t max_depth, Wakeup& filling);

  // Calls `walk` to get the frames, unless the sample is dropped.
  // `class_name` is copied, and cut at kMaxClassName bytes.
  void Record(const RawSample& sample, absl::FunctionRef<void(FrameList&)> walk,
              absl::string_view class_name = {}) noexcept;

  // Counts it as taken, and as dropped.
  void Drop(const RawSample& sample) noexcept;

  // Visits every finished sample, except those in a block that a writer holds just now.
  void Drain(absl::FunctionRef<void(const StoredSample&)> visit);

  // The drops since the last call, each counted as taken too.
  Tallies TakeDrops() noexcept;

  uint64_t TakeDroppedSpans() noexcept { return dropped_spans_.exchange(0); }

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
  std::atomic<uint64_t> dropped_spans_{0};
  Wakeup& filling_;
};

}  // namespace prof
