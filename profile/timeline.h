// When a Profile's rows were sampled: their amounts in slots of time, counted from the epoch.
// Context: allocates; never in a signal handler. Threads: one at a time.
// When full: the kind with the most cells gets wider slots, and in the end loses its time axis.
// So a kind's cells either add up to its rows exactly, or it has none.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "profile/batch.h"

namespace prof {

class Timeline {
 public:
  struct Cell {
    EventKind kind = EventKind::kCpu;
    uint32_t row = 0;  // Profile::Row::id.
    int64_t slot = 0;  // It starts at slot * SlotNanos(kind).
    uint64_t count = 0;
    uint64_t weight = 0;
  };

  // However much memory there is. This bounds the size of a page.
  static constexpr size_t kMaxCells = size_t{1} << 21;

  explicit Timeline(size_t memory_limit);

  // Before a batch's samples. If they have no times of their own, their kinds lose their axes.
  void Begin(const Batch& batch);
  // A wall sample with a count is spread over the intervals that it stands for.
  void Add(const Sample& sample, uint32_t row);

  // One cell's worth, as it is.
  void Put(EventKind kind, uint32_t row, int64_t time_ns, uint64_t count, uint64_t weight);
  // Makes a kind's slots at least this wide, as far as slots go.
  void Widen(EventKind kind, int64_t slot_ns);
  // Takes away its time axis.
  void Drop(EventKind kind);

  // 20 ms at the finest, and each wider slot is a whole number of narrower ones. 0: no time axis.
  int64_t SlotNanos(EventKind kind) const { return slot_ns_[static_cast<size_t>(kind)]; }
  // In order of row and slot, with no two alike. Valid until the next change.
  std::span<const Cell> CellsOf(EventKind kind) const;

  size_t bytes() const { return cells_.capacity() * sizeof(Cell); }

 private:
  void MakeRoom();
  void Coarsen(EventKind kind);
  void Merge() const;

  size_t most_cells_;
  std::array<int64_t, kEventKindCount> slot_ns_{};
  // Merged only when they are read or room is short.
  mutable std::vector<Cell> cells_;
  mutable bool is_merged_ = true;
};

}  // namespace prof
