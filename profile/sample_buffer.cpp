#include "profile/sample_buffer.h"

#include <algorithm>
#include <new>

namespace prof {
namespace {

constexpr size_t kMinBlockSize = size_t{128} << 10;
constexpr size_t kMinBlocks = 4;
// Writers start among the first few blocks, so that the others' pages stay untouched.
constexpr size_t kUsualBlocks = 4;

// Followed by the frames, and then the class name.
struct Header {
  RawSample sample;
  uint32_t frame_count;
  uint16_t name_size;
  bool truncated;
  bool broken;

  RawFrame* frames() { return reinterpret_cast<RawFrame*>(this + 1); }
  char* name() { return reinterpret_cast<char*>(frames() + frame_count); }
};
static_assert(sizeof(Header) % alignof(RawFrame) == 0);

size_t SizeOf(size_t frame_count, size_t name_size) {
  const size_t padded_name = (name_size + alignof(Header) - 1) / alignof(Header) * alignof(Header);
  return sizeof(Header) + frame_count * sizeof(RawFrame) + padded_name;
}

}  // namespace

SampleBuffer::SampleBuffer(size_t bytes, uint32_t max_depth, Wakeup& filling)
    : max_frames_(size_t{max_depth} + 1),
      max_sample_size_(SizeOf(max_frames_, kMaxClassName)),
      block_size_(std::max(kMinBlockSize, 2 * max_sample_size_)),
      blocks_(std::max(kMinBlocks, bytes / block_size_)),
      storage_(blocks_.size() * block_size_),
      filling_(filling) {}

void SampleBuffer::Record(const RawSample& sample, absl::FunctionRef<void(FrameList&)> walk,
                          absl::string_view class_name) noexcept {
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
    Header& stored = *new (Start(index) + used) Header{sample};
    FrameList frames({stored.frames(), max_frames_});
    walk(frames);
    stored.truncated = frames.truncated();
    stored.broken = frames.broken();
    stored.frame_count = static_cast<uint32_t>(frames.size());
    stored.name_size = static_cast<uint16_t>(class_name.copy(stored.name(), kMaxClassName));
    used += SizeOf(stored.frame_count, stored.name_size);
    block.used.store(used, std::memory_order_relaxed);
    block.held.store(false, std::memory_order_release);
    if (!has_room(used) && full_blocks_.fetch_add(1) + 1 >= blocks_.size() / 4) filling_.Signal();
    return;
  }
  Drop(sample);
}

void SampleBuffer::Drop(const RawSample& sample) noexcept {
  if (sample.is_span || sample.episode) return void(dropped_spans_.fetch_add(1));
  Drops& drops = drops_[static_cast<size_t>(sample.kind)];
  drops.weight.fetch_add(sample.weight);
  drops.count.fetch_add(sample.count);
}

void SampleBuffer::Drain(absl::FunctionRef<void(const StoredSample&)> visit) {
  full_blocks_.store(0);
  for (size_t index = 0; index < blocks_.size(); ++index) {
    Block& block = blocks_[index];
    if (block.used.load(std::memory_order_relaxed) == 0 ||
        block.held.exchange(true, std::memory_order_acquire)) {
      continue;
    }
    const size_t used = block.used.load(std::memory_order_relaxed);
    for (size_t offset = 0; offset < used;) {
      Header& stored = *reinterpret_cast<Header*>(Start(index) + offset);
      visit({stored.sample,
             {stored.frames(), stored.frame_count},
             {stored.name(), stored.name_size},
             stored.truncated,
             stored.broken});
      offset += SizeOf(stored.frame_count, stored.name_size);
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
