#include "agent/collector.h"

#include <utility>

#include "base/hash_map.h"

namespace prof {

Collector::Collector(SampleBuffer& buffer, FrameNamer& namer, const ThreadRegistry& threads,
                     Limits limits, Moment start)
    : buffer_(buffer), namer_(namer), threads_(threads), limits_(limits) {
  StartWindow(start);
}

void Collector::Drain() {
  namer_.BeginRound();
  buffer_.Drain([&](const RawSample& raw, std::span<const RawFrame> frames) { Add(raw, frames); });
  const Tallies drops = buffer_.TakeDrops();
  for (size_t kind = 0; kind < kEventKindCount; ++kind) open_.tallies[kind] += drops[kind];
}

void Collector::Add(const RawSample& raw, std::span<const RawFrame> frames) {
  Tally& tally = open_.tallies[static_cast<size_t>(raw.kind)];
  tally.taken += raw.count;
  stack_.clear();
  if (bytes() > limits_.bytes) {
    stack_.push_back(dictionary_.InternSynthetic(kOverflowFrame));
    tally.overflowed += raw.count;
  } else {
    namer_.Name(frames, dictionary_, stack_);
    if (raw.truncated || stack_.size() > limits_.max_depth + (raw.broken ? 1 : 0)) {
      stack_.resize(std::min<size_t>(stack_.size(), limits_.kept_depth));
      stack_.push_back(dictionary_.InternSynthetic(kTruncatedFrame));
    } else if (raw.broken) {
      tally.broken += raw.count;
    }
  }
  open_.samples.push_back({.time_ns = raw.time_ns + epoch_offset_ns_,
                           .weight = raw.weight,
                           .count = raw.count,
                           .stack = dictionary_.Intern(stack_),
                           .thread = raw.tid,
                           .kind = raw.kind});
}

Batch Collector::TakeBatch(Moment now, std::shared_ptr<const Source> source) {
  HashMap<uint32_t, ThreadId> thread_ids;
  for (Sample& sample : open_.samples) {
    const uint32_t tid = sample.thread;
    const auto [known, is_new] = thread_ids.try_emplace(tid);
    if (is_new) {
      ThreadNames names = threads_.Describe(static_cast<pid_t>(tid));
      known.value() = dictionary_.Intern(
          Thread{tid, std::move(names.os_name), std::move(names.java_name), names.java_id});
    }
    sample.thread = known->second;
  }
  open_.source = std::move(source);
  open_.end_ns = now.monotonic_ns + epoch_offset_ns_;
  open_.added = dictionary_.TakeNew();

  const bool crowded = IsCrowded();
  Batch batch = std::exchange(open_, Batch{.start_ns = open_.end_ns});
  if (crowded) RestartIds();
  return batch;
}

void Collector::DropOpenSamples() {
  for (const Sample& sample : std::exchange(open_.samples, {})) {
    Tally& tally = open_.tallies[static_cast<size_t>(sample.kind)];
    tally.dropped += sample.count;
    tally.dropped_weight += sample.weight;
  }
  for (Tally& tally : open_.tallies) tally.broken = tally.overflowed = 0;
  RestartIds();
}

void Collector::StartWindow(Moment now) {
  epoch_offset_ns_ = now.epoch_ns - now.monotonic_ns;
  open_.start_ns = now.epoch_ns;
  RestartIds();
}

void Collector::RestartIds() {
  dictionary_ = Dictionary();
  namer_.ForgetIds();
  open_.restarts_ids = true;
}

size_t Collector::bytes() const {
  return dictionary_.bytes() + namer_.cache_bytes() + open_.samples.size() * sizeof(Sample);
}

}  // namespace prof
