#include "agent/collector.h"

#include <absl/strings/str_cat.h>

#include <array>
#include <utility>

#include "profile/contexts.h"

namespace prof {
namespace {

std::string PolicyFrame(size_t policy) {
  constexpr std::array kNames = {"OTHER", "FIFO", "RR", "BATCH", "4", "IDLE", "DEADLINE", "EXT"};
  return absl::StrCat("[SCHED_", policy < kNames.size() ? kNames[policy] : absl::StrCat(policy),
                      "]");
}

}  // namespace

Collector::Collector(SampleBuffer& buffer, FrameNamer& namer, const ThreadRegistry& threads,
                     Limits limits, Moment start, LiveSet* live)
    : buffer_(buffer), namer_(namer), threads_(threads), limits_(limits), live_(live) {
  StartWindow(start);
}

void Collector::Drain() {
  namer_.BeginRound();
  buffer_.Drain([&](const StoredSample& stored) {
    if (stored.sample.episode) return AddEpisode(stored.sample);
    stored.sample.is_span ? AddSpan(stored.sample) : Add(stored);
  });
  dropped_spans_ += buffer_.TakeDroppedSpans();
  const Tallies drops = buffer_.TakeDrops();
  for (size_t kind = 0; kind < kEventKindCount; ++kind) open_.tallies[kind] += drops[kind];
  if (live_ != nullptr) live_->AddDropped(drops);
}

void Collector::Add(const StoredSample& stored) {
  const RawSample& raw = stored.sample;
  Tally& tally = open_.tallies[static_cast<size_t>(raw.kind)];
  tally.taken += raw.count;
  ++records_[static_cast<size_t>(raw.kind)];
  stack_.clear();
  Work work = raw.work.value_or(Work{});
  if (bytes() > limits_.bytes) {
    stack_.push_back(dictionary_.InternSynthetic(kOverflowFrame));
    tally.overflowed += raw.count;
    work = {};
  } else {
    namer_.Name(stored.frames, dictionary_, stack_);
    const bool is_whole = !stored.truncated && !stored.broken;
    if (work.virtual_id != 0 && !CutAtVirtualEntry(is_whole) && raw.tid != 0) work = {};
    if (stored.truncated || stack_.size() > limits_.max_depth + (stored.broken ? 1 : 0)) {
      stack_.resize(std::min<size_t>(stack_.size(), limits_.kept_depth));
      stack_.push_back(dictionary_.InternSynthetic(kTruncatedFrame));
    } else if (stored.broken) {
      tally.broken += raw.count;
    }
    if (raw.cpu >= 0)
      stack_.push_back(dictionary_.InternSynthetic(absl::StrCat("[CPU-", raw.cpu, "]")));
    if (raw.scheduling_policy >= 0)
      stack_.push_back(dictionary_.InternSynthetic(PolicyFrame(raw.scheduling_policy)));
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
                           .holder = raw.holder_tid == 0 ? kNoThread : ThreadOf(raw.holder_tid, 0),
                           .stack = stack,
                           .thread = ThreadOf(raw.tid, work.virtual_id),
                           .kind = raw.kind,
                           .state = raw.state,
                           .labels = LabelsOf(work.context)});
}

void Collector::AddSpan(const RawSample& raw) {
  if (bytes() > limits_.bytes) return void(++dropped_spans_);
  open_bytes_ += sizeof(Span);
  const Work work = raw.work.value_or(Work{});
  open_.spans.push_back({.end_ns = raw.time_ns + epoch_offset_ns_,
                         .length_ns = static_cast<int64_t>(raw.size),
                         .weight_ns = static_cast<int64_t>(raw.weight),
                         .thread = ThreadOf(raw.tid, work.virtual_id),
                         .labels = LabelsOf(work.context)});
}

void Collector::AddEpisode(const RawSample& raw) {
  if (bytes() > limits_.bytes) return void(++dropped_spans_);
  open_bytes_ += sizeof(Episode);
  open_.episodes.push_back({.kind = raw.episode.value_or(EpisodeKind::kWindow),
                            .end_ns = raw.time_ns + epoch_offset_ns_,
                            .length_ns = static_cast<int64_t>(raw.size),
                            .thread = raw.tid == 0 ? kNoThread : ThreadOf(raw.tid, 0)});
}

// Whether the frames below are there depends on how the stack was taken, and would keep it apart
// from its like.
bool Collector::CutAtVirtualEntry(bool is_whole) {
  const Definitions& all = dictionary_.all();
  const auto function_at = [&](size_t index) -> const Function& {
    return all.functions[all.frames[stack_[index]].function];
  };
  for (size_t i = stack_.size(); is_whole && i-- > 0;) {
    if (function_at(i).name == "run" && function_at(i).owner == "java/lang/VirtualThread") {
      stack_.resize(i + 1);
      return true;
    }
  }
  return !is_whole || stack_.empty() ||
         function_at(stack_.size() - 1).kind == FunctionKind::kSynthetic;
}

ThreadId Collector::ThreadOf(uint32_t tid, int64_t virtual_id) {
  const auto [known, is_new] = unnamed_index_.try_emplace({tid, virtual_id}, unnamed_.size());
  if (is_new) unnamed_.push_back(known->first);
  return known->second;
}

LabelsId Collector::LabelsOf(const ThreadContext& context) {
  if (context == ThreadContext{}) return kNoLabels;
  if (std::exchange(last_context_, context) != context)
    last_labels_ = dictionary_.Intern(ContextsIfUsed()->Spell(context));
  return last_labels_;
}

void Collector::NameThreads() {
  std::vector<ThreadId> ids;
  for (const auto& [tid, virtual_id] : std::exchange(unnamed_, {})) {
    ThreadNames names = threads_.Describe(static_cast<pid_t>(tid));
    if (virtual_id != 0)
      names = {names.os_name, absl::StrCat(kVirtualThreadPrefix, virtual_id), virtual_id};
    ids.push_back(dictionary_.Intern(
        Thread{tid, std::move(names.os_name), std::move(names.java_name), names.java_id}));
  }
  unnamed_index_ = decltype(unnamed_index_)();
  for (Sample& sample : open_.samples) {
    sample.thread = ids[sample.thread];
    if (sample.holder != kNoThread) sample.holder = ids[sample.holder];
  }
  for (Span& span : open_.spans) span.thread = ids[span.thread];
  for (Episode& episode : open_.episodes) {
    if (episode.thread != kNoThread) episode.thread = ids[episode.thread];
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
  open_.monotonic_zero_ns = epoch_offset_ns_;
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
  dropped_spans_ +=
      std::exchange(open_.spans, {}).size() + std::exchange(open_.episodes, {}).size();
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
  last_context_ = {};
  namer_.ForgetIds();
  open_.restarts_ids = true;
}

size_t Collector::bytes() const {
  return dictionary_.bytes() + namer_.cache_bytes() + open_.samples.size() * sizeof(Sample) +
         open_.spans.size() * sizeof(Span) + open_.episodes.size() * sizeof(Episode);
}

}  // namespace prof
