// One side of a comparison: each stack's weight in a few slices of time, and the time observed.
// Context: allocates; never in a signal handler. Threads: one at a time.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "base/clock.h"
#include "base/hash_map.h"
#include "output/diff/diff.h"
#include "output/diff/operations.h"
#include "output/diff/stable_names.h"
#include "profile/batch.h"

namespace prof {

// Slices double in length to stay within this number. More would be too short to be independent.
inline constexpr size_t kMaxSlices = 20;
using Slices = std::array<double, kMaxSlices>;

constexpr bool IsLock(EventKind kind) {
  return SpecOf(kind).engine == EventKind::kLock || SpecOf(kind).engine == EventKind::kNativeLock;
}

// Whether a sample weighs as long as something took, and not an interval.
constexpr bool IsTimed(EventKind kind) { return IsLock(kind) || kind == EventKind::kTrace; }

constexpr bool IsHolder(EventKind kind) { return IsLock(kind) && SpecOf(kind).engine != kind; }

// A union of intervals.
class TimeCover {
 public:
  struct Interval {
    int64_t start;
    int64_t end;
  };

  // Returns the parts that are new.
  std::vector<Interval> Add(Interval added);
  // The whole interval that holds `time`, which must have been added.
  Interval Around(int64_t time) const;
  int64_t length() const { return length_; }
  Interval bounds() const;

 private:
  std::map<int64_t, int64_t> ends_;  // By start.
  int64_t length_ = 0;
};

class Side {
 public:
  struct Series {
    StackId stack = 0;
    uint32_t program = 0;
    bool is_running = true;
    double count = 0;
    double weight = 0;   // The count, where weights are unknown.
    double squares = 0;  // The sum of each sample's weight squared.
    Slices slices{};
  };
  // How long the processes of one program were observed, added up.
  struct Exposure {
    double ns = 0;
    Slices slices{};
  };
  struct Event {
    bool is_recorded = false;
    bool is_off_cpu = false;
    std::deque<Series> series;
    std::map<uint32_t, Exposure> programs;
    TimeCover cover;
    double dropped = 0;
    std::set<uint64_t> thresholds;  // For traced calls: the lowest of each source.
    bool lacks_weights = false;
    bool lacks_duration = false;
    HashMap<std::tuple<StackId, uint32_t, bool>, size_t> index;  // Into `series`.
  };
  struct Process {
    uint32_t program = 0;
    std::map<EventKind, TimeCover> covers;
    int64_t snapshot_ns = INT64_MIN;
    std::map<EventKind, Event> snapshot;  // The latest.
  };

  explicit Side(StableStacks& stacks) : stacks_(stacks) {}

  void Add(const Batch& batch);

  // Not for the kinds that snapshots hold.
  const Event& event(EventKind kind) const { return events_[static_cast<size_t>(kind)]; }
  const std::deque<Process>& processes() const { return processes_; }
  const Operations& operations() const { return operations_; }
  // By library.
  const std::map<std::string, std::set<std::string>>& build_ids() const { return build_ids_; }
  // Indexes into Slices, in order of time.
  std::vector<size_t> SlotsInOrder() const;
  DiffCoverage coverage() const;

 private:
  using Interval = TimeCover::Interval;

  void Define(const Batch& batch);
  Process& ProcessOf(const std::shared_ptr<const Source>& source);
  void AddSnapshot(const Batch& batch, Process& process);
  void NoteEvents(const Batch& batch, Interval time, Process& process);
  void Observe(EventKind kind, Interval time, Process& process);
  Series& Count(const Sample& sample, const Cost& cost, uint32_t program, Event& event);

  int64_t SliceAt(int64_t time) const;
  void MakeSlices(Interval time);
  void DoubleSlices();
  void Spread(double amount, Interval time, Slices& slices) const;

  StableStacks& stacks_;
  // Indexed by the stream's ids.
  std::vector<FunctionId> functions_;
  std::vector<FunctionId> frames_;
  std::vector<StackId> stack_ids_;

  std::array<Event, kEventKindCount> events_;
  std::map<std::string, std::set<std::string>> build_ids_;
  Operations operations_;
  TimeCover cover_;
  bool has_dates_ = true;
  int64_t undated_start_ = 0;  // Where the stream was put, if it has no date.
  bool stream_has_times_ = true;

  std::deque<Process> processes_;
  std::map<std::tuple<std::string, uint32_t, std::string>, size_t> process_index_;
  std::map<std::string, uint32_t> programs_;
  std::shared_ptr<const Source> source_;
  size_t process_ = 0;

  int64_t origin_ns_ = 0;
  int64_t slice_ns_ = 250 * kMillisecond;
  std::map<int64_t, size_t> slots_;  // By slice, counted from the origin. Gaps take none.
};

}  // namespace prof
