#include "agent/collector.h"

#include <absl/strings/str_cat.h>

#include <array>
#include <utility>

#include "base/hash_map.h"

namespace prof {
namespace {

std::string PolicyFrame(size_t policy) {
  constexpr std::array kNames = {"OTHER", "FIFO", "RR", "BATCH", "4", "IDLE", "DEADLINE", "EXT"};
  return absl::StrCat("[SCHED_", policy < kNames.size() ? kNames[policy] : absl::StrCat(policy), "]");
}

}  // namespace

Collector::Collector(SampleBuffer& buffer, FrameNamer& namer, const ThreadRegistry& threads,
                     Limits limits, Moment start, LiveSet* live)
    : buffer_(buffer), namer_(namer), threads_(threads), limits_(limits), live_(live) {
  StartWindow(start);
}

void Collector::Drain() {
  namer_.BeginRound();
  buffer_.Drain([&](const StoredSample& stored) { Add(stored); });
  const Tallies drops = buffer_.TakeDrops();
  for (size_t kind = 0; kind < kEventKindCount; ++kind) open_.tallies[kind] += drops[kind];
  if (live_ != nullptr) live_->AddDropped(drops);
}

void Collector::Add(const StoredSample& stored) {
  const RawSample& raw = stored.sample;
  Tally& tally = open_.tallies[static_cast<size_t>(raw.kind)];
  tally.taken += raw.count;
  stack_.clear();
  if (bytes() > limits_.bytes) {
    stack_.push_back(dictionary_.InternSynthetic(kOverflowFrame));
    tally.overflowed += raw.count;
  } else {
    namer_.Name(stored.frames, dictionary_, stack_);
    if (stored.truncated || stack_.size() > limits_.max_depth + (stored.broken ? 1 : 0)) {
      stack_.resize(std::min<size_t>(stack_.size(), limits_.kept_depth));
      stack_.push_back(dictionary_.InternSynthetic(kTruncatedFrame));
    } else if (stored.broken) {
      tally.broken += raw.count;
    }
    if (raw.cpu >= 0) stack_.push_back(dictionary_.InternSynthetic(absl::StrCat("[CPU-", raw.cpu, "]")));
    if (raw.scheduling_policy >= 0) stack_.push_back(dictionary_.InternSynthetic(PolicyFrame(raw.scheduling_policy)));
    if (!stored.class_name.empty()) {
      const Function type{.kind = FunctionKind::kClass, .owner = std::string(stored.class_name)};
      stack_.insert(stack_.begin(), dictionary_.Intern(Frame{dictionary_.Intern(type)}));
    }
  }
  if (live_ != nullptr && (raw.kind == EventKind::kAlloc || raw.kind == EventKind::kNativeAlloc)) {
    tickets_.emplace_back(open_.samples.size(), raw.ticket);
  }
  const size_t known_stacks = dictionary_.all().stacks.size();
  const StackId stack = dictionary_.Intern(stack_);
  open_bytes_ += sizeof(Sample) + (stack < known_stacks ? 0 : stack_.size() * sizeof(FrameId));
  open_.samples.push_back({.time_ns = raw.time_ns + epoch_offset_ns_,
                           .weight = raw.weight,
                           .count = raw.count,
                           .size = raw.size,
                           .address = raw.address,
                           .holder = raw.holder_tid == 0 ? kNoThread : raw.holder_tid,
                           .stack = stack,
                           .thread = raw.tid,
                           .kind = raw.kind,
                           .state = raw.state});
}

void Collector::NameThreads() {
  HashMap<uint32_t, ThreadId> thread_ids;
  const auto id_of = [&](uint32_t tid) {
    const auto [known, is_new] = thread_ids.try_emplace(tid);
    if (is_new) {
      ThreadNames names = threads_.Describe(static_cast<pid_t>(tid));
      known.value() = dictionary_.Intern(
          Thread{tid, std::move(names.os_name), std::move(names.java_name), names.java_id});
    }
    return known->second;
  };
  for (Sample& sample : open_.samples) {
    sample.thread = id_of(sample.thread);
    if (sample.holder != kNoThread) sample.holder = id_of(sample.holder);
  }
}

void Collector::CloseSamples() {
  NameThreads();
  open_bytes_ = 0;
  for (const auto& [index, ticket] : std::exchange(tickets_, {})) {
    live_->Add(ticket, open_.samples[index], dictionary_.all());
  }
}

Batch Collector::TakeBatch(Moment now, std::shared_ptr<const Source> source) {
  CloseSamples();
  open_.source = std::move(source);
  open_.end_ns = now.monotonic_ns + epoch_offset_ns_;
  open_.added = dictionary_.TakeNew();

  const bool crowded = IsCrowded();
  Batch batch = std::exchange(open_, Batch{.start_ns = open_.end_ns});
  if (crowded) RestartIds();
  return batch;
}

Batch Collector::TakeSnapshot(std::shared_ptr<const Source> source) {
  Batch snapshot = live_->Snapshot();
  snapshot.source = std::move(source);
  snapshot.start_ns = snapshot.end_ns = open_.start_ns;
  RestartIds();
  return snapshot;
}

std::array<uint64_t, kEventKindCount> Collector::DropOpenSamples() {
  CloseSamples();
  std::array<uint64_t, kEventKindCount> counts{};
  for (const Sample& sample : std::exchange(open_.samples, {})) {
    Tally& tally = open_.tallies[static_cast<size_t>(sample.kind)];
    counts[static_cast<size_t>(sample.kind)] += sample.count;
    tally.dropped += sample.count;
    tally.dropped_weight += sample.weight;
  }
  for (Tally& tally : open_.tallies) tally.broken = tally.overflowed = 0;
  RestartIds();
  return counts;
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
