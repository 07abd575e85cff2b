#include "cli/serve/digest.h"

#include <algorithm>
#include <utility>

namespace prof {
namespace {

// At least the time before its end over which a Selector spreads the sample.
uint64_t LengthOf(const Sample& sample, uint64_t wall_interval_ns) {
  const EventKind engine = SpecOf(sample.kind).engine;
  if (engine == EventKind::kLock || engine == EventKind::kNativeLock) return sample.weight;
  uint64_t length_ns = 0;
  if (engine != EventKind::kWall) return length_ns;
  return __builtin_mul_overflow(sample.count, wall_interval_ns, &length_ns) ? UINT64_MAX
                                                                            : length_ns;
}

TimeRange ReachOf(const Batch& batch) {
  TimeRange reach{batch.start_ns, batch.end_ns};
  if (batch.is_snapshot) return reach;
  uint64_t wall_interval_ns = 0;
  for (const EngineInfo& engine : batch.source->engines) {
    if (engine.kind == EventKind::kWall) wall_interval_ns = engine.interval;
  }
  for (const Sample& sample : batch.samples) {
    const int64_t end_ns = std::max<int64_t>(sample.time_ns, 0);
    const auto length_ns =
        static_cast<int64_t>(std::min<uint64_t>(LengthOf(sample, wall_interval_ns), end_ns));
    reach = {std::min(reach.start_ns, end_ns - length_ns), std::max(reach.end_ns, end_ns)};
  }
  return reach;
}

size_t BytesOf(const Labels& labels) {
  constexpr size_t kBytesPerLabel = 112;
  size_t bytes = kBytesPerLabel;
  for (const auto& [key, value] : labels) bytes += kBytesPerLabel + key.size() + value.size();
  return bytes;
}

size_t BytesOf(const Batch& batch) {
  const Definitions& all = batch.added;
  size_t bytes = sizeof batch + BytesOf(*batch.source) + batch.samples.capacity() * sizeof(Sample) +
                 all.frames.capacity() * sizeof(Frame) + all.stacks.bytes();
  for (const Function& one : all.functions) {
    bytes += sizeof one + one.owner.capacity() + one.name.capacity() + one.signature.capacity() +
             one.build_id.capacity() + one.file.capacity();
  }
  for (const Thread& one : all.threads) bytes += sizeof one + one.java_name.capacity();
  for (const Labels& labels : all.labels) bytes += BytesOf(labels);
  return bytes;
}

}  // namespace

size_t BytesOf(const Source& source) {
  return sizeof source + source.command_line.size() + source.options.size() +
         source.engines.size() * 2 * sizeof(EngineInfo) + BytesOf(source.labels);
}

void Sum::Add(const Batch& batch) {
  reach_.Widen(ReachOf(batch));
  if (batch.is_snapshot) return KeepIfLatest(std::make_shared<Batch>(batch));
  profile_.Add(batch);
}

void Sum::Add(const Digest& digest) {
  reach_.Widen(digest.reach);
  for (size_t i = 0; i < digest.batches.size(); ++i) {
    profile_.Add(digest.batches[i], digest.lengths[i]);
  }
  for (const auto& snapshot : digest.snapshots) KeepIfLatest(snapshot);
}

void Sum::KeepIfLatest(std::shared_ptr<const Batch> snapshot) {
  std::shared_ptr<const Batch>& latest = snapshots_[ProcessKeyOf(*snapshot->source)];
  if (latest == nullptr || snapshot->end_ns >= latest->end_ns) latest = std::move(snapshot);
}

Digest Sum::ToDigest() const {
  Digest digest{.reach = reach_};
  for (const Profile::Process& process : profile_.processes()) {
    digest.batches.push_back({.source = process.source,
                              .start_ns = profile_.start_ns(),
                              .end_ns = profile_.end_ns(),
                              .tallies = process.tallies,
                              .cost = process.cost});
  }
  if (!digest.batches.empty()) {
    digest.batches.front().restarts_ids = true;
    digest.batches.front().added = profile_.definitions();
  }
  digest.lengths.resize(digest.batches.size());
  for (const Profile::Row& row : profile_.Rows()) {
    const Profile::Key& key = row.key;
    if (key.kind == EventKind::kTrace) {
      const auto& added = digest.lengths[key.process].emplace_back(profile_.LengthsOf(row));
      digest.bytes += 2 * sizeof added + added.buckets.capacity() * sizeof(CallLengths::Bucket);
    }
    digest.batches[key.process].samples.push_back({.weight = row.weight,
                                                   .count = row.count,
                                                   .stack = key.stack,
                                                   .thread = key.thread,
                                                   .kind = key.kind,
                                                   .state = key.state,
                                                   .labels = key.labels});
  }
  for (Batch& batch : digest.batches) {
    batch.samples.shrink_to_fit();
    digest.bytes += BytesOf(batch);
  }
  for (const auto& [process, snapshot] : snapshots_) {
    digest.snapshots.push_back(snapshot);
    digest.bytes += BytesOf(*snapshot);
  }
  return digest;
}

Profile Sum::ToProfile() && {
  for (const auto& [process, snapshot] : snapshots_) profile_.Add(*snapshot);
  return std::move(profile_);
}

}  // namespace prof
