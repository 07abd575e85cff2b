// Batches added up: how much each stack ran, by kind of event, thread, state, labels and process.
// Context: allocates; never in a signal handler. Threads: one at a time.
// When full: a new stack counts under [overflow], and a known stack on a new thread keeps its
// frames but counts under the thread [overflow], with no labels. No sample is lost.
// From a quarter full, new virtual threads count as one, and new labels lose their trace ids.
// Of a process's live snapshots it holds the last one added, never the sum.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "profile/batch.h"

namespace prof {

constexpr bool IsSnapshotKind(EventKind kind) {
  return kind == EventKind::kLive || kind == EventKind::kNativeLive;
}

class Timeline;
class VitalsTrack;
struct CallLengths;

enum class TimeAxis : uint8_t { kNone, kKept };

class Profile {
 public:
  // What samples must share to be added together.
  struct Key {
    EventKind kind = EventKind::kCpu;
    uint32_t process = 0;  // Indexes processes().
    StackId stack = 0;
    ThreadId thread = 0;
    ThreadState state = ThreadState::kRunning;
    LabelsId labels = kNoLabels;

    friend auto operator<=>(const Key&, const Key&) = default;
  };
  struct Row {
    Key key;
    uint64_t count = 0;
    uint64_t weight = 0;
    // The estimated number of objects or waits. A sample without a size stands for its count.
    double occurrences = 0;
    uint32_t id = 0;  // What the timeline knows it by.
  };
  struct Process {
    std::shared_ptr<const Source> source;  // The latest that was seen.
    Tallies tallies{};
    std::optional<int64_t> snapshot_ns;  // When the live samples were live, since the epoch.
    Cost cost;
  };

  // Tables grow by doubling, so the step that crosses `memory_limit` may end well above it.
  // A snapshot comes last, yet must not be crowded out, so it may go half as far again.
  // A time axis has a quarter of the limit to itself. The lengths of traced calls may take an
  // eighth of the rest, and vital signs and episodes about a tenth.
  explicit Profile(size_t memory_limit, TimeAxis time_axis = TimeAxis::kNone);
  Profile(Profile&&) noexcept;
  Profile& operator=(Profile&&) noexcept;
  ~Profile();

  // Batches of several streams may be added, one stream after another.
  void Add(const Batch& batch);
  // For a batch that was made of rows: `lengths` has what LengthsOf gave for each of kind kTrace.
  void Add(const Batch& batch, std::span<const CallLengths> lengths);

  // What the ids in a Key refer to. Adding a snapshot may change the ids.
  const Definitions& definitions() const;
  // In order of key.
  std::vector<Row> Rows() const;
  // Told apart by host, pid and program.
  const std::vector<Process>& processes() const;
  // One for each kind that any source had, in order of kind: the latest, of those that ran if any.
  const std::vector<EngineInfo>& engines() const;
  // Of all processes together.
  Tally TallyOf(EventKind kind) const;
  Cost TotalCost() const;

  // Of a row of kind kTrace. Calls that came as totals are not in it.
  CallLengths LengthsOf(const Row& row) const;
  const VitalsTrack& vitals() const;
  // Null unless the time axis is kept.
  const Timeline* timeline() const;

  // The earliest start and the latest end, since the epoch. 0 before the first batch.
  int64_t start_ns() const;
  int64_t end_ns() const;

  // The memory in use, roughly.
  size_t bytes() const;

 private:
  class Tables;
  std::unique_ptr<Tables> tables_;
};

}  // namespace prof
