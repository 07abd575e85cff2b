#include "profile/sample_buffer.h"

#include <algorithm>
#include <new>

namespace prof {
namespace {

constexpr size_t kMinBlockSize = size_t{128} << 10;
constexpr size_t kMinBlocks = 4;
// Writers start among the first few blocks, so that the others' pages stay untouched.
constexpr size_t kUsualBlocks = 4;

static_assert(sizeof(RawSample) % alignof(RawFrame) == 0);

size_t SizeOf(size_t frame_count) { return sizeof(RawSample) + frame_count * sizeof(RawFrame); }

RawFrame* FramesOf(RawSample* sample) { return reinterpret_cast<RawFrame*>(sample + 1); }

}  // namespace

SampleBuffer::SampleBuffer(size_t bytes, uint32_t max_depth, Wakeup& filling)
    : max_frames_(size_t{max_depth} + 1),
      max_sample_size_(SizeOf(max_frames_)),
      block_size_(std::max(kMinBlockSize, 2 * max_sample_size_)),
      blocks_(std::max(kMinBlocks, bytes / block_size_)),
      storage_(blocks_.size() * block_size_),
      filling_(filling) {}

void SampleBuffer::Record(const RawSample& sample,
                          absl::FunctionRef<void(FrameList&)> walk) noexcept {
  const auto has_room = [&](size_t used) { return used + max_sample_size_ <= block_size_; };
  for (size_t step = 0; step < blocks_.size(); ++step) {
    const size_t index = (sample.tid % kUsualBlocks + step) % blocks_.size();
    Block& block = blocks_[index];
    if (!has_room(block.used.load(std::memory_order_relaxed)) ||
        block.held.exchange(true, std::memory_order_acquire)) {
      continue;
    }
    size_t used = block.used.load(std::memory_order_relaxed);
    if (!has_room(used)) {
      block.held.store(false, std::memory_order_release);
      continue;
    }
    auto* const stored = new (Start(index) + used) RawSample(sample);
    FrameList frames({FramesOf(stored), max_frames_});
    walk(frames);
    stored->truncated = frames.truncated();
    stored->broken = frames.broken();
    stored->frame_count = static_cast<uint32_t>(frames.size());
    used += SizeOf(frames.size());
    block.used.store(used, std::memory_order_relaxed);
    block.held.store(false, std::memory_order_release);
    if (!has_room(used) && full_blocks_.fetch_add(1) + 1 >= blocks_.size() / 4) filling_.Signal();
    return;
  }
  Drops& drops = drops_[static_cast<size_t>(sample.kind)];
  drops.weight.fetch_add(sample.weight);
  drops.count.fetch_add(sample.count);
}

void SampleBuffer::Drain(
    absl::FunctionRef<void(const RawSample&, std::span<const RawFrame>)> visit) {
  full_blocks_.store(0);
  for (size_t index = 0; index < blocks_.size(); ++index) {
    Block& block = blocks_[index];
    if (block.used.load(std::memory_order_relaxed) == 0 ||
        block.held.exchange(true, std::memory_order_acquire)) {
      continue;
    }
    const size_t used = block.used.load(std::memory_order_relaxed);
    for (size_t offset = 0; offset < used;) {
      auto* const sample = reinterpret_cast<RawSample*>(Start(index) + offset);
      visit(*sample, {FramesOf(sample), sample->frame_count});
      offset += SizeOf(sample->frame_count);
    }
    block.used.store(0, std::memory_order_relaxed);
    block.held.store(false, std::memory_order_release);
  }
}

Tallies SampleBuffer::TakeDrops() noexcept {
  Tallies tallies{};
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    tallies[kind].taken = tallies[kind].dropped = drops_[kind].count.exchange(0);
    tallies[kind].dropped_weight = drops_[kind].weight.exchange(0);
  }
  return tallies;
}

}  // namespace prof
