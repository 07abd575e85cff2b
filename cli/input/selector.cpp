#include "cli/input/selector.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "cli/input/context_cut.h"
#include "cli/input/slow_spans.h"
#include "output/frame_spelling.h"
#include "profile/idle_stacks.h"
#include "profile/profile.h"
#include "profile/stack_filter.h"

namespace prof {
namespace {

// Times and amounts come from files, so their sums and products need the room.
__extension__ using Wide = __int128;

constexpr uint32_t kNotCopied = UINT32_MAX;

template <typename Item>
void MoveToEnd(std::vector<Item>& from, std::vector<Item>& to) {
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
}

// `value` * `part` / `whole`, where `part` is at most `whole`.
uint64_t PartOf(uint64_t value, Wide part, Wide whole) {
  return static_cast<uint64_t>(__extension__ static_cast<unsigned __int128>(value) * part / whole);
}

bool MatchesAny(const std::vector<std::string>& patterns, uint32_t id,
                std::initializer_list<absl::string_view> names) {
  const std::string number = absl::StrCat(id);
  return patterns.empty() ||
         std::any_of(patterns.begin(), patterns.end(), [&](const auto& pattern) {
           return pattern == number || std::any_of(names.begin(), names.end(), [&](auto name) {
                    return !name.empty() && MatchesPattern(pattern, name);
                  });
         });
}

// A sample's own label hides its process's.
bool HasLabels(const Labels& wanted, const Labels& own, const Labels& of_process) {
  return std::all_of(wanted.begin(), wanted.end(), [&](const auto& label) {
    const Labels& labels = own.contains(label.first) ? own : of_process;
    const auto found = labels.find(label.first);
    return found != labels.end() && MatchesPattern(label.second, found->second);
  });
}

bool IsEverything(const Selection& selection) {
  return selection.events.empty() && selection.time.is_everything() && selection.threads.empty() &&
         selection.processes.empty() && selection.labels.empty() && !selection.slower_than_ns &&
         selection.style.include.empty() && selection.style.exclude.empty();
}

// A wall sample stands for `count` looks at the thread, an interval apart, the last at its time.
bool CutTicks(Sample& sample, int64_t interval_ns, const TimeRange& range) {
  const Wide count = sample.count;
  const auto ticks_from = [&](int64_t bound_ns) {
    const Wide since = Wide{sample.time_ns} - bound_ns;
    return since < 0 ? 0 : std::min(count, since / interval_ns + 1);
  };
  const Wide from_start = ticks_from(range.start_ns);
  const Wide from_end = ticks_from(range.end_ns);
  if (from_start <= from_end) return false;
  sample.weight = PartOf(sample.weight, from_start, count) - PartOf(sample.weight, from_end, count);
  sample.count = static_cast<uint64_t>(from_start - from_end);
  sample.time_ns = static_cast<int64_t>(sample.time_ns - from_end * interval_ns);
  return true;
}

// A wait counts in each range that it touches, with the share of its weight that lies there.
bool CutWait(Sample& sample, Wide length_ns, const TimeRange& range) {
  const auto length_from = [&](int64_t bound_ns) {
    return std::clamp<Wide>(Wide{sample.time_ns} - bound_ns, 0, length_ns);
  };
  const Wide from_start = length_from(range.start_ns);
  const Wide from_end = length_from(range.end_ns);
  if (from_start <= from_end) return false;
  for (uint64_t* amount : {&sample.weight, &sample.size}) {
    *amount = PartOf(*amount, from_start, length_ns) - PartOf(*amount, from_end, length_ns);
  }
  sample.time_ns = std::min(sample.time_ns, range.end_ns);
  return true;
}

}  // namespace

// The definitions since the input's ids last restarted: what the selection makes of each, and the
// ids of those that have been passed on.
class Selector::Stream {
 public:
  explicit Stream(const Selection& selection)
      : selection_(selection),
        filter_(selection.style.include, selection.style.exclude),
        has_filter_(!selection.style.include.empty() || !selection.style.exclude.empty()) {}

  void Define(Definitions added) {
    MoveToEnd(added.functions, all_.functions);
    MoveToEnd(added.frames, all_.frames);
    for (size_t i = 0; i < added.stacks.size(); ++i) all_.stacks.Add(added.stacks[i]);
    MoveToEnd(added.threads, all_.threads);
    MoveToEnd(added.labels, all_.labels);
    functions_.ids.resize(all_.functions.size(), kNotCopied);
    frames_.ids.resize(all_.frames.size(), kNotCopied);
    stacks_.ids.resize(all_.stacks.size(), kNotCopied);
    threads_.ids.resize(all_.threads.size(), kNotCopied);
    labels_.ids.resize(all_.labels.size(), kNotCopied);

    for (size_t id = thread_is_chosen_.size(); id < all_.threads.size(); ++id) {
      const Thread& thread = all_.threads[id];
      thread_is_chosen_.push_back(
          MatchesAny(selection_.threads, thread.tid, {thread.java_name, thread.os_name}));
    }
    if (has_filter_) MarkNewDefinitions();
  }

  const Thread& thread(ThreadId id) const { return all_.threads[id]; }

  bool IsChosen(ThreadId thread, LabelsId labels, const Source& source) const {
    return thread_is_chosen_[thread] &&
           (selection_.labels.empty() ||
            HasLabels(selection_.labels, labels == kNoLabels ? source.labels : all_.labels[labels],
                      source.labels));
  }

  bool Keeps(const Sample& sample, const Source& source) {
    // A free has no stack or label, and any thread may make it. Without it a block seems leaked.
    if (sample.kind == EventKind::kNativeFree) return true;
    if (!IsChosen(sample.thread, sample.labels, source)) return false;
    if (!has_filter_) return true;
    StackFilter::Marks marks = stack_marks_[sample.stack];
    if (selection_.style.threads) marks |= thread_marks_[sample.thread];
    if (selection_.style.fold_idle && sample.kind == EventKind::kWall) {
      if (!idle_) idle_.emplace(all_);
      if (idle_->IsIdle({.kind = sample.kind, .stack = sample.stack, .state = sample.state})) {
        marks |= filter_.MarksOf(kIdleFrame);
      }
    }
    return filter_.Keeps(marks);
  }

  void Count(const Sample& sample, Tally& tally) const {
    tally.taken += sample.count;
    const std::span<const FrameId> stack = all_.stacks[sample.stack];
    if (stack.empty()) return;
    const Function& root = all_.functions[all_.frames[stack.back()].function];
    if (root.kind != FunctionKind::kSynthetic) return;
    if (absl::StartsWith(root.name, "[broken")) tally.broken += sample.count;
    if (root.name == kOverflowFrame) tally.overflowed += sample.count;
  }

  // Gives the batch's samples new ids, and the batch the definitions that are new to its reader.
  void PassOn(Batch& batch) {
    Definitions& out = batch.added;
    for (Sample& sample : batch.samples) {
      sample.stack = CopyStack(sample.stack, out);
      sample.thread = threads_.Copy(sample.thread, all_.threads[sample.thread], out.threads);
      if (sample.holder != kNoThread) {
        sample.holder = threads_.Copy(sample.holder, all_.threads[sample.holder], out.threads);
      }
      if (sample.labels != kNoLabels) {
        sample.labels = labels_.Copy(sample.labels, all_.labels[sample.labels], out.labels);
      }
    }
    for (Span& span : batch.spans) {
      span.thread = threads_.Copy(span.thread, all_.threads[span.thread], out.threads);
      if (span.labels != kNoLabels)
        span.labels = labels_.Copy(span.labels, all_.labels[span.labels], out.labels);
    }
    for (Episode& episode : batch.episodes) {
      // It stays whatever the thread, but must not name one that is left out.
      ThreadId& id = episode.thread;
      if (id == kNoThread) continue;
      id = thread_is_chosen_[id] ? threads_.Copy(id, all_.threads[id], out.threads) : kNoThread;
    }
    batch.restarts_ids = !std::exchange(has_passed_on_, true);
  }

 private:
  struct NewIds {
    template <typename Item>
    uint32_t Copy(uint32_t id, const Item& item, std::vector<Item>& out) {
      if (ids[id] == kNotCopied) {
        ids[id] = count++;
        out.push_back(item);
      }
      return ids[id];
    }

    std::vector<uint32_t> ids;
    uint32_t count = 0;
  };

  StackId CopyStack(StackId id, Definitions& out) {
    if (stacks_.ids[id] != kNotCopied) return stacks_.ids[id];
    scratch_.clear();
    for (const FrameId frame_id : all_.stacks[id]) {
      Frame frame = all_.frames[frame_id];
      frame.function =
          functions_.Copy(frame.function, all_.functions[frame.function], out.functions);
      scratch_.push_back(frames_.Copy(frame_id, frame, out.frames));
    }
    out.stacks.Add(scratch_);
    return stacks_.ids[id] = stacks_.count++;
  }

  // As text formats do, so that a filter means the same for every format.
  void MarkNewDefinitions() {
    const TextStyle& style = selection_.style;
    if (frame_marks_.size() < all_.frames.size()) idle_.reset();
    for (size_t id = frame_marks_.size(); id < all_.frames.size(); ++id) {
      const Frame& frame = all_.frames[id];
      const std::string name = SpellFunction(all_.functions[frame.function], style);
      frame_marks_.push_back(filter_.MarksOf(name));
      if (const absl::string_view suffix = FrameSuffix(frame.type, style); !suffix.empty()) {
        frame_marks_.back() |= filter_.MarksOf(absl::StrCat(name, suffix));
      }
    }
    for (size_t id = stack_marks_.size(); id < all_.stacks.size(); ++id) {
      StackFilter::Marks& marks = stack_marks_.emplace_back();
      for (const FrameId frame : all_.stacks[id]) marks |= frame_marks_[frame];
    }
    for (size_t id = thread_marks_.size(); id < all_.threads.size(); ++id) {
      thread_marks_.push_back(filter_.MarksOf(SpellThread(all_.threads[id])));
    }
  }

  const Selection& selection_;
  const StackFilter filter_;
  const bool has_filter_;
  Definitions all_;
  std::vector<bool> thread_is_chosen_;
  std::vector<StackFilter::Marks> frame_marks_;
  std::vector<StackFilter::Marks> stack_marks_;
  std::vector<StackFilter::Marks> thread_marks_;
  std::optional<IdleStacks> idle_;
  NewIds functions_;
  NewIds frames_;
  NewIds stacks_;
  NewIds threads_;
  NewIds labels_;
  std::vector<FrameId> scratch_;
  bool has_passed_on_ = false;
};

bool MayHold(const TimeRange& file, const TimeRange& wanted) {
  constexpr int64_t kLookAhead = 60 * kSecond;
  return file.is_everything() ||
         (file.end_ns >= wanted.start_ns && file.start_ns - kLookAhead < wanted.end_ns);
}

bool IsAggregated(const Batch& batch) {
  return !batch.samples.empty() &&
         std::all_of(batch.samples.begin(), batch.samples.end(),
                     [&](const Sample& sample) { return sample.time_ns == batch.start_ns; });
}

Selector::Selector(const Selection& selection, Log& log)
    : selection_(selection),
      log_(log),
      stream_(IsEverything(selection) ? nullptr : std::make_unique<Stream>(selection)) {}
Selector::~Selector() = default;

bool Selector::Apply(Batch& batch) {
  if (stream_ == nullptr) return true;
  if (batch.jvm_chunks != nullptr) {
    log_.Warn("a selection leaves out the JVM's own events");
    return false;
  }
  if (batch.restarts_ids) stream_ = std::make_unique<Stream>(selection_);
  stream_->Define(std::exchange(batch.added, {}));
  if (batch.source != source_) Meet(batch.source);
  if (narrowed_source_ == nullptr) return false;
  if (batch.is_snapshot && !events_->Has(EventKind::kLive) &&
      !events_->Has(EventKind::kNativeLive)) {
    return false;
  }

  const bool is_aggregated = IsAggregated(batch);
  const std::optional<double> time_share = CutTime(batch, is_aggregated);
  if (!time_share) return false;
  const bool cuts_time = !selection_.time.is_everything() && !is_aggregated && !batch.is_snapshot;
  CutSamples(batch, cuts_time, *time_share);
  std::erase_if(batch.spans, [&](const Span& span) {
    return span.end_ns < selection_.time.start_ns || span.end_ns >= selection_.time.end_ns ||
           span.length_ns <= selection_.slower_than_ns.value_or(0) ||
           !stream_->IsChosen(span.thread, span.labels, *source_);
  });
  CutContext(batch, selection_.time);
  if (*time_share == 0 && batch.samples.empty() && !HasContext(batch)) return false;
  batch.source = narrowed_source_;
  stream_->PassOn(batch);
  return true;
}

void Selector::Meet(const std::shared_ptr<const Source>& source) {
  source_ = source;
  events_.emplace(selection_.events, *source);
  Source narrowed = *source;
  narrowed.engines = events_->Narrow(source->engines);
  wall_interval_ns_ = 0;
  for (const EngineInfo& engine : narrowed.engines) {
    if (engine.kind == EventKind::kWall) wall_interval_ns_ = static_cast<int64_t>(engine.interval);
  }
  const bool is_chosen =
      !narrowed.engines.empty() && MatchesAny(selection_.processes, source->pid, {source->program});
  narrowed_source_ = is_chosen ? std::make_shared<Source>(std::move(narrowed)) : nullptr;
}

std::optional<double> Selector::CutTime(Batch& batch, bool is_aggregated) {
  const TimeRange& range = selection_.time;
  if (range.is_everything()) return 1;
  if (batch.start_ns == 0) {
    log_.Warn("it does not say when it was recorded, so a selection by time leaves it out");
    return std::nullopt;
  }
  // One that was taken as a window ended belongs to that window.
  if (batch.is_snapshot) {
    if (batch.end_ns <= range.start_ns || batch.end_ns > range.end_ns) return std::nullopt;
    batch.start_ns = std::max(batch.start_ns, range.start_ns);
    return 1;
  }
  const int64_t start_ns = std::min(std::max(batch.start_ns, range.start_ns), range.end_ns);
  const int64_t end_ns = std::max(std::min(batch.end_ns, range.end_ns), start_ns);
  const Wide length_ns = Wide{batch.end_ns} - batch.start_ns;
  const Wide selected_ns = Wide{end_ns} - start_ns;
  if (is_aggregated) {
    // By its middle, so that ranges which adjoin neither share it nor both miss it.
    const Wide middle_ns = batch.start_ns + length_ns / 2;
    const bool is_kept = middle_ns >= range.start_ns && middle_ns < range.end_ns;
    if (selected_ns > 0 && selected_ns < length_ns) {
      log_.Warn(absl::StrCat("it has only totals for ",
                             DescribeTimeRange({batch.start_ns, batch.end_ns}, selection_.zone),
                             ", so ", is_kept ? "all" : "none", " of that time is selected"));
    }
    return is_kept ? std::optional<double>(1) : std::nullopt;
  }
  batch.start_ns = start_ns;
  batch.end_ns = end_ns;
  return length_ns <= 0 ? 0 : static_cast<double>(selected_ns) / static_cast<double>(length_ns);
}

void Selector::CutToSlowSpans(const Sample& sample, std::vector<Sample>& parts) const {
  const std::span<const TimeRange> slow =
      selection_.slow_spans->Of(*source_, stream_->thread(sample.thread));
  const bool takes_time =
      sample.kind != EventKind::kCpu && SpecOf(sample.kind).unit == WeightUnit::kNanoseconds;
  const Wide first_ns = Wide{sample.time_ns} - (takes_time ? sample.weight : 0);
  for (auto range = std::ranges::partition_point(
           slow, [&](const TimeRange& one) { return one.end_ns <= first_ns; });
       range != slow.end() && range->start_ns <= sample.time_ns; ++range) {
    if (Sample part = sample; CutTime(part, *range)) parts.push_back(part);
  }
}

bool Selector::CutTime(Sample& sample, const TimeRange& range) const {
  const EventKind engine = SpecOf(sample.kind).engine;
  if (engine == EventKind::kWall && sample.count > 1 && wall_interval_ns_ > 0) {
    return CutTicks(sample, wall_interval_ns_, range);
  }
  if ((engine == EventKind::kLock || engine == EventKind::kNativeLock) && sample.weight > 0) {
    return CutWait(sample, sample.size == 0 ? sample.weight : std::min(sample.size, sample.weight),
                   range);
  }
  return sample.time_ns >= range.start_ns && sample.time_ns < range.end_ns;
}

void Selector::CutSamples(Batch& batch, bool cuts_time, double time_share) {
  const auto share_of = [&](uint64_t amount) {
    const double share = std::round(static_cast<double>(amount) * time_share);
    return share >= static_cast<double>(amount) ? amount : static_cast<uint64_t>(share);
  };
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    const Tally whole = std::exchange(batch.tallies[kind], {});
    if (!events_->Has(static_cast<EventKind>(kind))) continue;
    // Nothing is known of a dropped sample but its batch, so any may belong to the selection.
    const uint64_t dropped = share_of(whole.dropped);
    batch.tallies[kind] = {.taken = dropped,
                           .dropped = dropped,
                           .dropped_weight = dropped == 0 ? 0 : share_of(whole.dropped_weight)};
  }
  if (selection_.slow_spans != nullptr) {
    for (const Sample& sample : std::exchange(batch.samples, {}))
      CutToSlowSpans(sample, batch.samples);
  }
  size_t kept = 0;
  for (Sample sample : batch.samples) {
    if (!events_->Keeps(sample) || (cuts_time && !CutTime(sample, selection_.time))) continue;
    if (!stream_->Keeps(sample, *source_)) continue;
    stream_->Count(sample, batch.tallies[static_cast<size_t>(sample.kind)]);
    batch.samples[kept++] = sample;
  }
  batch.samples.resize(kept);
}

}  // namespace prof
