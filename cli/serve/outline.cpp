#include "cli/serve/outline.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include "base/clock.h"
#include "cli/input/selector.h"
#include "output/html/context_data.h"
#include "output/html/data_stream.h"
#include "output/html/side.h"
#include "output/html/side_description.h"
#include "profile/idle_stacks.h"

namespace prof {
namespace {

constexpr size_t kMostWaitingSamples = size_t{1} << 18;
// Each row needs a few cells, however wide the slots are.
constexpr size_t kCellsPerRow = 8;
constexpr size_t kCellsPerVitalsRecord = 32;
constexpr ThreadId kOtherThreads = 0;

auto AllKinds() {
  return std::views::iota(size_t{0}, kEventKindCount) |
         std::views::transform([](size_t index) { return static_cast<EventKind>(index); });
}

template <typename Item>
void Append(std::vector<Item>& from, std::vector<Item>& to) {
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
}

template <typename Ids, typename Item>
uint32_t IdOf(const Item& item, Ids& ids, std::vector<Item>& items, bool has_room,
              uint32_t otherwise) {
  if (const auto known = ids.find(item); known != ids.end()) return known->second;
  if (!has_room) return otherwise;
  items.push_back(item);
  return ids[item] = items.size() - 1;
}

}  // namespace

Outline::Outline(size_t most_cells, int64_t least_slot_ns)
    : most_rows_(most_cells / kCellsPerRow),
      timeline_(most_cells * sizeof(Timeline::Cell)),
      vitals_(most_cells / kCellsPerVitalsRecord) {
  IdOf(Thread{.os_name = kOverflowFrame}, thread_ids_, names_.threads, true, kOtherThreads);
  for (const EventKind kind : AllKinds()) timeline_.Widen(kind, least_slot_ns);
}

std::pair<uint32_t, bool> Outline::Meet(const Profile::Process& process) {
  const auto [entry, is_new] =
      process_numbers_.try_emplace(ProcessKeyOf(*process.source), processes_.size());
  if (is_new) processes_.emplace_back();
  const uint32_t number = entry->second;
  Profile::Process& own = processes_[number];
  own.source = process.source;
  own.cost += process.cost;
  const bool is_latest = process.snapshot_ns && process.snapshot_ns >= own.snapshot_ns;
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    if (!IsSnapshotKind(static_cast<EventKind>(kind))) {
      own.tallies[kind] += process.tallies[kind];
    } else if (is_latest) {
      own.tallies[kind] = process.tallies[kind];
    }
  }
  if (is_latest) {
    own.snapshot_ns = process.snapshot_ns;
    for (Row& row : rows_) {
      if (row.key.process == number && IsSnapshotKind(row.key.kind)) row = {row.key};
    }
  }
  return {number, is_latest};
}

uint32_t Outline::Count(Row row, const Definitions& names) {
  Key& key = row.key;
  const bool has_room = rows_.size() < most_rows_;
  const bool has_room_for_labels = rows_.size() < 2 * most_rows_;
  key.thread =
      IdOf(names.threads[key.thread], thread_ids_, names_.threads, has_room, kOtherThreads);
  if (key.labels != kNoLabels) {
    key.labels =
        IdOf(names.labels[key.labels], labels_ids_, names_.labels, has_room_for_labels, kNoLabels);
  }
  if (!has_room && !row_numbers_.contains(key)) key.thread = kOtherThreads;
  if (!has_room_for_labels && !row_numbers_.contains(key)) key.labels = kNoLabels;
  const uint32_t number = row_numbers_.try_emplace(key, rows_.size()).first->second;
  if (number == rows_.size()) rows_.push_back({key});
  rows_[number].count += row.count;
  rows_[number].weight += row.weight;
  return number;
}

void Outline::Add(Batch& batch) {
  if (batch.restarts_ids) Flush();
  Append(batch.added.functions, stream_.functions);
  Append(batch.added.frames, stream_.frames);
  for (size_t i = 0; i < batch.added.stacks.size(); ++i) stream_.stacks.Add(batch.added.stacks[i]);
  Append(batch.added.threads, stream_.threads);
  Append(batch.added.labels, stream_.labels);

  if (batch.start_ns > 0) Cover({batch.start_ns, batch.end_ns});
  const auto [process, is_latest] =
      Meet({batch.source, batch.tallies,
            batch.is_snapshot ? batch.end_ns : std::optional<int64_t>(), batch.cost});
  vitals_.Add(batch, process);
  if (batch.is_snapshot && !is_latest) return;
  // Totals stand at the middle of their time, by which a range takes or leaves them.
  const bool is_timed = !IsAggregated(batch);
  if (!is_timed) {
    const int64_t length_ns = batch.end_ns - batch.start_ns;
    for (Sample& sample : batch.samples) {
      sample.time_ns += length_ns / 2;
      // A window of 10 s is a little longer or shorter than that.
      if (batch.samples.size() > 1 || sample.count > 1) {
        timeline_.Widen(sample.kind, length_ns - length_ns / 10);
      }
    }
  }
  waiting_samples_ += batch.samples.size();
  waiting_.push_back({process, is_timed, std::move(batch.samples)});
  if (waiting_samples_ >= kMostWaitingSamples) CountWaiting();
}

void Outline::CountWaiting() {
  const IdleStacks idle(stream_);
  for (const auto& [process, is_timed, samples] : waiting_) {
    for (const Sample& sample : samples) {
      if (sample.kind == EventKind::kNativeFree) continue;
      const bool is_idle =
          idle.IsIdle({.kind = sample.kind, .stack = sample.stack, .state = sample.state});
      const uint8_t flags =
          (sample.state != ThreadState::kRunning ? kRowIsBlocked : 0) | (is_idle ? kRowIsIdle : 0);
      const uint32_t row = Count({{sample.kind, flags, process, sample.thread, sample.labels},
                                  sample.count,
                                  sample.weight},
                                 stream_);
      if (is_timed) {
        timeline_.Add(sample, row);
      } else {
        timeline_.Put(sample.kind, row, sample.time_ns, sample.count, sample.weight);
      }
    }
  }
  waiting_ = std::vector<Waiting>();
  waiting_samples_ = 0;
}

void Outline::Flush() {
  CountWaiting();
  stream_ = {};
}

void Outline::Add(const Outline& other) {
  Cover(other.time_);
  std::vector<std::pair<uint32_t, bool>> processes;
  processes.reserve(other.processes_.size());
  for (const Profile::Process& process : other.processes_) processes.push_back(Meet(process));
  const auto process_numbers = std::views::keys(processes);
  vitals_.Add(other.vitals_, std::vector(process_numbers.begin(), process_numbers.end()));
  std::vector<uint32_t> numbers;
  numbers.reserve(other.rows_.size());
  for (Row row : other.rows_) {
    const auto [process, is_latest] = processes[row.key.process];
    row.key.process = process;
    if (IsSnapshotKind(row.key.kind) && !is_latest) row = {row.key};
    numbers.push_back(Count(row, other.names_));
  }
  for (const EventKind kind : AllKinds()) {
    const int64_t slot_ns = other.timeline_.SlotNanos(kind);
    if (slot_ns == 0) timeline_.Drop(kind);
    timeline_.Widen(kind, slot_ns);
    for (const Timeline::Cell& cell : other.timeline_.CellsOf(kind)) {
      timeline_.Put(kind, numbers[cell.row], cell.slot * slot_ns, cell.count, cell.weight);
    }
  }
}

// A profile with no samples, which knows the processes, their engines and their tallies.
Profile Outline::Descriptions() const {
  Profile profile(0);
  for (const Profile::Process& process : processes_) {
    profile.Add({.source = process.source,
                 .end_ns = process.snapshot_ns.value_or(0),
                 .is_snapshot = process.snapshot_ns.has_value(),
                 .tallies = process.tallies,
                 .cost = process.cost});
  }
  return profile;
}

void Outline::Write(const TextStyle& style, DataStream& out) const {
  std::array<std::vector<uint32_t>, kEventKindCount> rows_by_kind;
  for (uint32_t row = 0; row < rows_.size(); ++row) {
    if (rows_[row].count == 0) continue;
    rows_by_kind[static_cast<size_t>(rows_[row].key.kind)].push_back(row);
  }
  const Profile descriptions = Descriptions();
  std::vector<EventKind> kinds;
  std::vector<JsonText> events;
  for (const EventKind kind : AllKinds()) {
    if (rows_by_kind[static_cast<size_t>(kind)].empty() && !WasAskedFor(descriptions, kind)) {
      continue;
    }
    kinds.push_back(kind);
    events.push_back(DescribeEvent(descriptions, kind, timeline_.SlotNanos(kind)));
  }
  std::vector<JsonText> processes;
  std::ranges::transform(processes_, std::back_inserter(processes),
                         [&](const auto& process) { return DescribeProcess(process, style); });
  std::vector<JsonText> threads;
  std::ranges::transform(names_.threads, std::back_inserter(threads), DescribeThread);
  const TimeRange time = time_.is_everything() ? TimeRange{0, 0} : time_;
  out.PutJson(JsonText::Object(
      {{"name", ""},
       {"startMs", time.start_ns / kMillisecond},
       {"endMs", time.end_ns / kMillisecond},
       {"processes", processes},
       {"threads", threads},
       {"labels", std::vector<JsonText>(names_.labels.begin(), names_.labels.end())},
       {"functions", std::vector<JsonText>()},
       {"events", events},
       {"context", DescribeContext(vitals_, time.start_ns, [](uint32_t) { return true; })}}));
  // No frames; and one stack, which shares none and adds none.
  for (const uint64_t number : {0, 1, 0, 0}) out.Put(number);
  for (const EventKind kind : kinds) WriteEvent(kind, rows_by_kind[static_cast<size_t>(kind)], out);
}

void Outline::WriteEvent(EventKind kind, const std::vector<uint32_t>& rows, DataStream& out) const {
  out.Put(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) out.Put(0);
  for (const uint32_t row : rows) out.Put(rows_[row].key.thread);
  for (const uint32_t row : rows) out.Put(rows_[row].key.process);
  for (const uint32_t row : rows) {
    out.Put(rows_[row].key.labels == kNoLabels ? 0 : rows_[row].key.labels + 1);
  }
  for (const uint32_t row : rows) out.Put(rows_[row].key.flags);
  for (const uint32_t row : rows) out.Put(rows_[row].count);
  for (const uint32_t row : rows) out.Put(rows_[row].weight);
  WriteDrops(processes_, kind, out);
  WriteCells(timeline_, kind, rows, time_.start_ns, time_.end_ns, out);
}

size_t Outline::bytes() const {
  constexpr size_t kBytesPerName = 256;
  size_t bytes = timeline_.bytes() + rows_.capacity() * sizeof(Row) + BucketBytes(row_numbers_) +
                 BucketBytes(thread_ids_) + vitals_.bytes() +
                 (names_.threads.size() + 2 * names_.labels.size()) * kBytesPerName;
  for (const Profile::Process& one : processes_) bytes += 2 * sizeof one + BytesOf(*one.source);
  return bytes;
}

}  // namespace prof
