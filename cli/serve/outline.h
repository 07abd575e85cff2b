// When each thread was sampled, and how much, without the stacks: what a timeline is drawn from.
// Context: allocates; never in a signal handler. Threads: one at a time.
// When full: slots widen, and further threads, and then labels, count under the thread [overflow].
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "base/hash_map.h"
#include "cli/serve/digest.h"
#include "output/settings.h"
#include "profile/timeline.h"
#include "profile/vitals_track.h"

namespace prof {

class DataStream;

class Outline {
 public:
  Outline(size_t most_cells, int64_t least_slot_ns);

  // Takes the batch's contents. Call Flush after the last.
  void Add(Batch& batch);
  void Flush();
  void Add(const Outline& other);
  // Counts this time as its own, with or without samples.
  void Cover(const TimeRange& time) { time_.Widen(time); }

  // As a side of the report's data, in which every row has the one empty stack.
  void Write(const TextStyle& style, DataStream& out) const;

  size_t bytes() const;

 private:
  struct Key {
    EventKind kind = EventKind::kCpu;
    uint8_t flags = 0;  // As in the report's data.
    uint32_t process = 0;
    ThreadId thread = 0;
    LabelsId labels = kNoLabels;

    friend bool operator==(const Key&, const Key&) = default;
    template <typename Hash>
    friend Hash AbslHashValue(Hash hash, const Key& key) {
      return Hash::combine(std::move(hash), key.kind, key.flags, key.process, key.thread,
                           key.labels);
    }
  };
  struct Row {
    Key key;
    uint64_t count = 0;
    uint64_t weight = 0;
  };

  // Returns the process's number, and whether `process` has its latest snapshot.
  std::pair<uint32_t, bool> Meet(const Profile::Process& process);
  // `row` has the ids of `names`. Returns its number here.
  uint32_t Count(Row row, const Definitions& names);
  void CountWaiting();
  Profile Descriptions() const;
  void WriteEvent(EventKind kind, const std::vector<uint32_t>& rows, DataStream& out) const;

  size_t most_rows_;
  TimeRange time_;
  std::vector<Profile::Process> processes_;
  std::map<ProcessKey, uint32_t> process_numbers_;
  Definitions names_;  // Of threads and labels.
  HashMap<Thread, ThreadId> thread_ids_;
  std::map<Labels, LabelsId> labels_ids_;
  std::vector<Row> rows_;
  HashMap<Key, uint32_t> row_numbers_;
  Timeline timeline_;
  VitalsTrack vitals_;

  // Samples wait for their stream's end, since idle stacks are best told all at once.
  struct Waiting {
    uint32_t process = 0;
    bool is_timed = true;
    std::vector<Sample> samples;
  };
  Definitions stream_;
  std::vector<Waiting> waiting_;
  size_t waiting_samples_ = 0;
};

}  // namespace prof
