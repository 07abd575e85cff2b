// The vital signs and episodes of some processes over time, in bounded memory.
// Context: allocates; never in a signal handler. Threads: one at a time.
// When a list is full, each process's neighbouring records merge. Totals and peaks stay exact.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "profile/batch.h"

namespace prof {

// A part of a whole, over the periods in which both were known.
struct KnownRatio {
  void Add(int64_t more_part, int64_t more_whole);
  KnownRatio& operator+=(const KnownRatio& other);
  std::optional<double> value() const;

  double part = 0;
  double whole = 0;
};

// One period or several.
struct VitalsRecord {
  VitalsRecord& operator+=(const VitalsRecord& other);

  uint32_t process = 0;
  int64_t start_ns = kLatestTime;
  int64_t end_ns = 0;
  KnownRatio cores;      // CPU time to elapsed time.
  KnownRatio capacity;   // The most CPU time that there could have been, likewise.
  KnownRatio machine;    // The machine's busy time to its capacity.
  KnownRatio throttled;  // To elapsed time.
  // The highest readings.
  int64_t resident_bytes = kNotKnown;
  int64_t heap_used_bytes = kNotKnown;
  int64_t heap_committed_bytes = kNotKnown;
};

// One episode or several, of one kind.
struct EpisodesRecord {
  EpisodesRecord& operator+=(const EpisodesRecord& other);

  uint32_t process = 0;
  int64_t start_ns = kLatestTime;
  int64_t end_ns = 0;
  uint64_t count = 0;
  double total_ns = 0;
  int64_t longest_ns = 0;
  std::string condition;  // Empty unless they all have the same.
};

inline constexpr std::array kEpisodeKinds = {EpisodeKind::kGcPause, EpisodeKind::kWindow,
                                             EpisodeKind::kTrigger};

class VitalsTrack {
 public:
  // In each list, however much memory there is. This bounds the size of a page.
  static constexpr size_t kMaxRecords = 8192;

  // A list may go beyond `most_records` only to give each process one.
  explicit VitalsTrack(size_t most_records);

  void Add(const Batch& batch, uint32_t process);
  // `processes` turns the other's numbers into ours.
  void Add(const VitalsTrack& other, std::span<const uint32_t> processes);

  // In no particular order.
  const std::vector<VitalsRecord>& vitals() const { return vitals_.records; }
  const std::vector<EpisodesRecord>& episodes(EpisodeKind kind) const {
    return episodes_[static_cast<size_t>(kind)].records;
  }
  size_t bytes() const;

 private:
  template <typename Record>
  struct List {
    std::vector<Record> records;
    uint32_t slot_bits = 0;  // Those that start in one slot of 2^bits ns are merged.
    size_t after_merging = 0;
  };

  template <typename Record>
  void Put(List<Record>& list, Record record);

  size_t most_records_;
  List<VitalsRecord> vitals_;
  std::array<List<EpisodesRecord>, kEpisodeKinds.size()> episodes_;
};

}  // namespace prof
