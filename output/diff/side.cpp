#include "output/diff/side.h"

#include <algorithm>
#include <utility>

#include "profile/profile.h"

namespace prof {
namespace {

int64_t Sane(int64_t time) { return std::clamp<int64_t>(time, 0, kLatestTime); }

// How far back from its time a sample reaches.
int64_t LengthOf(const Sample& sample) {
  if (sample.kind == EventKind::kCpu || SpecOf(sample.kind).unit != WeightUnit::kNanoseconds)
    return 0;
  const uint64_t length = sample.kind == EventKind::kWall ? sample.weight : sample.size;
  return static_cast<int64_t>(std::min<uint64_t>(length, kLatestTime));
}

double WeightOf(const Sample& sample) {
  return static_cast<double>(sample.weight != 0 ? sample.weight : sample.count);
}

}  // namespace

std::vector<TimeCover::Interval> TimeCover::Add(Interval added) {
  std::vector<Interval> fresh;
  int64_t reached = added.start;
  const int64_t end = added.end;
  auto known = ends_.upper_bound(added.start);
  if (known != ends_.begin() && std::prev(known)->second >= added.start) --known;
  for (; known != ends_.end() && known->first <= end; known = ends_.erase(known)) {
    if (known->first > reached) fresh.push_back({reached, known->first});
    reached = std::max(reached, known->second);
    added = {std::min(added.start, known->first), std::max(added.end, known->second)};
  }
  if (reached < end) fresh.push_back({reached, end});
  ends_[added.start] = added.end;
  for (const Interval& part : fresh) length_ += part.end - part.start;
  return fresh;
}

TimeCover::Interval TimeCover::Around(int64_t time) const {
  const auto& [start, end] = *std::prev(ends_.upper_bound(time));
  return {start, end};
}

TimeCover::Interval TimeCover::bounds() const {
  return ends_.empty() ? Interval{} : Interval{ends_.begin()->first, ends_.rbegin()->second};
}

void Side::Add(const Batch& batch) {
  Define(batch);
  operations_.Add(batch, stack_ids_);
  Process& process = ProcessOf(batch.source);
  if (batch.is_snapshot) return AddSnapshot(batch, process);

  Interval time{Sane(batch.start_ns), Sane(batch.end_ns)};
  const bool has_duration = time.end > time.start;
  // One that covers no time may still hold the end of a wait that a selection has cut.
  if (!batch.samples.empty() && (has_duration || time.end == 0)) {
    stream_has_times_ = std::any_of(batch.samples.begin(), batch.samples.end(),
                                    [&](const Sample& s) { return s.time_ns != batch.start_ns; });
  }
  // Profiles with no date are laid end to end.
  if (has_duration && time.start == 0 && !stream_has_times_) {
    has_dates_ = false;
    if (batch.restarts_ids) undated_start_ = std::min(cover_.bounds().end, kLatestTime / 2);
    time = {undated_start_, Sane(undated_start_ + time.end)};
  }
  if (has_duration) {
    cover_.Add(time);
    MakeSlices(time);
  }

  NoteEvents(batch, time, process);

  // Without times, the whole batch goes to one slice, so that files are what varies.
  const Interval middle{(time.start + time.end) / 2, (time.start + time.end) / 2};
  const Interval known = has_duration ? cover_.Around(time.start) : cover_.bounds();
  for (const Sample& sample : batch.samples) {
    if (sample.kind == EventKind::kNativeFree || IsSnapshotKind(sample.kind)) continue;
    if (sample.count == 0) continue;
    Series& series =
        Count(sample, batch.cost, process.program, events_[static_cast<size_t>(sample.kind)]);
    if (known.end == known.start) continue;
    const int64_t end = std::clamp(sample.time_ns, known.start, known.end - 1);
    const Interval span{std::max(known.start, end - LengthOf(sample)), end};
    Spread(WeightOf(sample), stream_has_times_ ? span : middle, series.slices);
  }
}

void Side::NoteEvents(const Batch& batch, Interval time, Process& process) {
  std::array<bool, kEventKindCount> has_samples{};
  for (const Sample& sample : batch.samples) has_samples[static_cast<size_t>(sample.kind)] = true;
  for (size_t i = 0; i < kEventKindCount; ++i) {
    const auto kind = static_cast<EventKind>(i);
    Event& event = events_[i];
    bool is_recorded = has_samples[i];
    for (const EngineInfo& engine : batch.source->engines) {
      // No engine says whether it looks for holders.
      const bool is_its = engine.kind == (IsHolder(kind) ? SpecOf(kind).engine : kind);
      is_recorded |= is_its && !engine.name.empty();
      event.is_off_cpu |= is_its && engine.event == "offcpu";
      if (is_its && kind == EventKind::kTrace) event.thresholds.insert(engine.interval);
    }
    event.is_recorded |= is_recorded;
    if (is_recorded && time.end > time.start) Observe(kind, time, process);
    event.dropped += static_cast<double>(batch.tallies[i].dropped);
    event.lacks_duration |= has_samples[i] && time.end == 0;
  }
}

void Side::Define(const Batch& batch) {
  if (batch.restarts_ids) {
    functions_.clear();
    frames_.clear();
    stack_ids_.clear();
  }
  for (const Function& function : batch.added.functions) {
    functions_.push_back(stacks_.Intern(function));
    if (!function.build_id.empty()) build_ids_[function.owner].insert(function.build_id);
  }
  for (const Frame& frame : batch.added.frames) frames_.push_back(functions_[frame.function]);
  std::vector<FunctionId> stack;
  for (size_t i = 0; i < batch.added.stacks.size(); ++i) {
    stack.clear();
    for (const FrameId frame : batch.added.stacks[i]) stack.push_back(frames_[frame]);
    stack_ids_.push_back(stacks_.Intern(stack));
  }
}

Side::Process& Side::ProcessOf(const std::shared_ptr<const Source>& source) {
  if (std::exchange(source_, source) != source) {
    process_ = processes_.size();
    // With no pid, each stream may be another process.
    if (source->pid != 0) {
      process_ = process_index_.try_emplace({source->host, source->pid, source->program}, process_)
                     .first->second;
    }
    if (process_ == processes_.size()) {
      processes_.push_back(
          {programs_.try_emplace(source->program, programs_.size()).first->second});
    }
  }
  return processes_[process_];
}

void Side::AddSnapshot(const Batch& batch, Process& process) {
  if (batch.end_ns < process.snapshot_ns) return;
  process.snapshot_ns = batch.end_ns;
  process.snapshot.clear();
  for (const EngineInfo& engine : batch.source->engines) {
    if (engine.live) process.snapshot[LiveKindOf(engine.kind)];
  }
  for (const Sample& sample : batch.samples) {
    if (sample.count != 0) Count(sample, Cost{}, process.program, process.snapshot[sample.kind]);
  }
}

void Side::Observe(EventKind kind, Interval time, Process& process) {
  Event& event = events_[static_cast<size_t>(kind)];
  event.cover.Add(time);
  Exposure& exposure = event.programs[process.program];
  const int64_t middle = (time.start + time.end) / 2;
  for (const Interval& part : process.covers[kind].Add(time)) {
    const auto length = static_cast<double>(part.end - part.start);
    exposure.ns += length;
    Spread(length, stream_has_times_ ? part : Interval{middle, middle}, exposure.slices);
  }
}

Side::Series& Side::Count(const Sample& sample, const Cost& cost, uint32_t program, Event& event) {
  const StackId stack = stack_ids_[sample.stack];
  const bool is_running = sample.state == ThreadState::kRunning;
  const auto [place, is_new] =
      event.index.try_emplace({stack, program, is_running}, event.series.size());
  if (is_new) event.series.push_back({stack, program, is_running});
  Series& series = event.series[place->second];
  const double weight = WeightOf(sample);
  series.count += static_cast<double>(sample.count);
  series.weight += weight;
  // At a lowered rate one look counts for several intervals, but is no surer for that.
  const double looks = static_cast<double>(sample.count) / cost.SlowdownOf(sample.kind);
  series.squares += weight * weight / std::max(looks, 1.0);
  // A wait or a call may well be too short for the clock.
  event.lacks_weights |= sample.weight == 0 && !(IsTimed(sample.kind) && stream_has_times_);
  return series;
}

int64_t Side::SliceAt(int64_t time) const {
  const int64_t offset = time - origin_ns_;
  return offset / slice_ns_ - (offset % slice_ns_ < 0 ? 1 : 0);
}

void Side::MakeSlices(Interval time) {
  if (slots_.empty()) origin_ns_ = time.start;
  for (int64_t slice = SliceAt(time.start); slice <= SliceAt(time.end - 1);) {
    if (slots_.size() < kMaxSlices || slots_.contains(slice)) {
      slots_.try_emplace(slice++, slots_.size());
    } else {
      DoubleSlices();
      slice = SliceAt(time.start);
    }
  }
}

void Side::DoubleSlices() {
  std::map<int64_t, size_t> doubled;
  std::array<size_t, kMaxSlices> moves{};
  for (const auto& [slice, slot] : slots_) {
    moves[slot] = doubled.try_emplace(slice >> 1, doubled.size()).first->second;
  }
  const auto move = [&](Slices& slices) {
    const Slices old = std::exchange(slices, {});
    for (size_t slot = 0; slot < kMaxSlices; ++slot) slices[moves[slot]] += old[slot];
  };
  for (Event& event : events_) {
    for (Series& series : event.series) move(series.slices);
    for (auto& [program, exposure] : event.programs) move(exposure.slices);
  }
  slots_ = std::move(doubled);
  slice_ns_ *= 2;
}

void Side::Spread(double amount, Interval time, Slices& slices) const {
  time.end = std::max(time.end, time.start + 1);
  const double density = amount / static_cast<double>(time.end - time.start);
  for (auto slot = slots_.lower_bound(SliceAt(time.start)); slot != slots_.end(); ++slot) {
    const int64_t start = origin_ns_ + slot->first * slice_ns_;
    if (start >= time.end) break;
    const int64_t overlap = std::min(time.end, start + slice_ns_) - std::max(time.start, start);
    slices[slot->second] += density * static_cast<double>(overlap);
  }
}

std::vector<size_t> Side::SlotsInOrder() const {
  std::vector<size_t> order;
  order.reserve(slots_.size());
  for (const auto& [slice, slot] : slots_) order.push_back(slot);
  return order;
}

DiffCoverage Side::coverage() const {
  const Interval bounds = has_dates_ ? cover_.bounds() : Interval{};
  const auto unnamed = processes_.size() - process_index_.size();
  return {bounds.start, bounds.end, cover_.length(), process_index_.size() + (unnamed > 0 ? 1 : 0)};
}

}  // namespace prof
