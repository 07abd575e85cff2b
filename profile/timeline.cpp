#include "profile/timeline.h"

#include <algorithm>
#include <tuple>

#include "base/clock.h"

namespace prof {
namespace {

constexpr int64_t kMinute = 60 * kSecond;
constexpr int64_t kHour = 60 * kMinute;
constexpr int64_t kSlotWidths[] = {
    20 * kMillisecond, 100 * kMillisecond, 200 * kMillisecond, kSecond,
    2 * kSecond,       10 * kSecond,       30 * kSecond,       kMinute,
    5 * kMinute,       10 * kMinute,       30 * kMinute,       kHour,
    6 * kHour,         24 * kHour};

constexpr size_t kFewestCells = 64;
// Bounds the work for one sample, whatever its count.
constexpr uint64_t kMostPieces = 1024;

auto PlaceOf(const Timeline::Cell& cell) { return std::tuple(cell.kind, cell.row, cell.slot); }

// Readers date a sample that has no time at the start of its batch.
bool IsUntimed(const Batch& batch) {
  if (batch.start_ns == 0) return true;
  uint64_t count = 0;
  for (const Sample& sample : batch.samples) {
    if (sample.time_ns != batch.start_ns) return false;
    count += sample.count;
  }
  return count > 1;
}

// total * part / parts, rounded down, without overflow.
uint64_t ShareOf(uint64_t total, uint64_t part, uint64_t parts) {
  return total / parts * part + total % parts * part / parts;
}

}  // namespace

Timeline::Timeline(size_t memory_limit)
    : most_cells_(std::clamp(memory_limit / sizeof(Cell), kFewestCells, kMaxCells)) {
  slot_ns_.fill(kSlotWidths[0]);
  // A snapshot is of one moment, and a free has no weight.
  for (const EventKind kind : {EventKind::kLive, EventKind::kNativeLive, EventKind::kNativeFree}) {
    Drop(kind);
  }
}

void Timeline::Begin(const Batch& batch) {
  if (!IsUntimed(batch)) return;
  for (const Sample& sample : batch.samples) {
    if (SlotNanos(sample.kind) != 0) Drop(sample.kind);
  }
}

void Timeline::Add(const Sample& sample, uint32_t row) {
  const int64_t end_ns = std::max<int64_t>(sample.time_ns, 0);
  const int64_t slot_ns = SlotNanos(sample.kind);
  if (sample.kind != EventKind::kWall || sample.count < 2 || slot_ns == 0) {
    return Put(sample.kind, row, end_ns, sample.count, sample.weight);
  }
  const uint64_t pieces = std::min(sample.count, kMostPieces);
  const uint64_t span_ns = std::min<uint64_t>(sample.weight, end_ns);
  for (uint64_t piece = 0; piece < pieces; ++piece) {
    const auto share = [&](uint64_t total) {
      return ShareOf(total, piece + 1, pieces) - ShareOf(total, piece, pieces);
    };
    Put(sample.kind, row, end_ns - static_cast<int64_t>(ShareOf(span_ns, piece, pieces)),
        share(sample.count), share(sample.weight));
  }
}

std::span<const Timeline::Cell> Timeline::CellsOf(EventKind kind) const {
  Merge();
  return std::ranges::equal_range(cells_, kind, {}, &Cell::kind);
}

void Timeline::Put(EventKind kind, uint32_t row, int64_t time_ns, uint64_t count, uint64_t weight) {
  if (SlotNanos(kind) != 0 && cells_.size() == cells_.capacity()) MakeRoom();
  if (SlotNanos(kind) == 0) return;
  const Cell cell{kind, row, time_ns / SlotNanos(kind), count, weight};
  if (!cells_.empty() && PlaceOf(cells_.back()) == PlaceOf(cell)) {
    cells_.back().count += count;
    cells_.back().weight += weight;
    return;
  }
  cells_.push_back(cell);
  is_merged_ = false;
}

void Timeline::Widen(EventKind kind, int64_t slot_ns) {
  slot_ns = std::min(slot_ns, *std::rbegin(kSlotWidths));
  while (SlotNanos(kind) != 0 && SlotNanos(kind) < slot_ns) Coarsen(kind);
}

void Timeline::MakeRoom() {
  if (cells_.capacity() < most_cells_) {
    return cells_.reserve(std::clamp(2 * cells_.capacity(), kFewestCells, most_cells_));
  }
  // Freeing a quarter keeps the sorting for each sample small.
  for (Merge(); cells_.size() > most_cells_ / 4 * 3; Merge()) {
    EventKind largest{};
    for (size_t index = 0; index < kEventKindCount; ++index) {
      const auto kind = static_cast<EventKind>(index);
      if (CellsOf(kind).size() > CellsOf(largest).size()) largest = kind;
    }
    Coarsen(largest);
  }
}

void Timeline::Coarsen(EventKind kind) {
  const int64_t* const wider = std::ranges::upper_bound(kSlotWidths, SlotNanos(kind));
  if (wider == std::end(kSlotWidths)) return Drop(kind);
  const int64_t factor = *wider / SlotNanos(kind);
  slot_ns_[static_cast<size_t>(kind)] = *wider;
  for (Cell& cell : cells_) {
    if (cell.kind == kind) cell.slot /= factor;
  }
  is_merged_ = false;
}

void Timeline::Drop(EventKind kind) {
  slot_ns_[static_cast<size_t>(kind)] = 0;
  std::erase_if(cells_, [&](const Cell& cell) { return cell.kind == kind; });
}

void Timeline::Merge() const {
  if (is_merged_) return;
  const auto precedes = [](const Cell& left, const Cell& right) {
    return PlaceOf(left) < PlaceOf(right);
  };
  if (!std::is_sorted(cells_.begin(), cells_.end(), precedes)) {
    std::sort(cells_.begin(), cells_.end(), precedes);
  }
  size_t kept = 0;
  for (const Cell& cell : cells_) {
    if (kept > 0 && PlaceOf(cells_[kept - 1]) == PlaceOf(cell)) {
      cells_[kept - 1].count += cell.count;
      cells_[kept - 1].weight += cell.weight;
    } else {
      cells_[kept++] = cell;
    }
  }
  cells_.resize(kept);
  is_merged_ = true;
}

}  // namespace prof
