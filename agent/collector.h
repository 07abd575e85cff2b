// Turns raw samples into batches: names their frames, interns their stacks and keeps the tally.
// Context: allocates; never in a signal handler. Threads: the collector thread alone.
// When full: it starts its ids afresh after the next batch, and until then new stacks are
// [overflow].
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "agent/live_set.h"
#include "agent/schedule.h"
#include "base/hash_map.h"
#include "host/thread_registry.h"
#include "profile/batch.h"
#include "profile/dictionary.h"
#include "profile/sample_buffer.h"
#include "stacks/frame_namer.h"

namespace prof {

class Collector {
 public:
  struct Limits {
    uint32_t max_depth;
    uint32_t kept_depth;
    size_t bytes;
  };

  // If there is a `live` set, allocations go into it too.
  Collector(SampleBuffer& buffer, FrameNamer& namer, const ThreadRegistry& threads, Limits limits,
            Moment start, LiveSet* live = nullptr);

  // Empties the buffer into the open batch. The sooner, the surer that code is still there to name.
  void Drain();

  // To make room, or because the batch is large: it is copied several times on its way to the disk.
  bool WantsBatchTaken() const { return IsCrowded() || open_bytes_ > limits_.bytes / 8; }

  // Closes the open batch.
  Batch TakeBatch(Moment now, std::shared_ptr<const Source> source);

  // Counts the open batch's samples as dropped, when there is nowhere to put them. It stays open.
  // Returns how many there were of each kind.
  std::array<uint64_t, kEventKindCount> DropOpenSamples();

  // The live allocations. Only just after TakeBatch(), and if there is a live set.
  Batch TakeSnapshot(std::shared_ptr<const Source> source);

  // The next batch begins a window. Only just after TakeBatch().
  void StartWindow(Moment now);
  // The next batch stands alone. Only while the open one has no samples.
  void RestartIds();

  const Tallies& open_tallies() const { return open_.tallies; }
  // How many samples of each kind it has had, whatever their counts.
  const std::array<uint64_t, kEventKindCount>& records() const { return records_; }
  uint64_t dropped_spans() const { return dropped_spans_; }
  size_t bytes() const;

 private:
  bool IsCrowded() const { return bytes() > limits_.bytes / 2; }
  void Add(const StoredSample& stored);
  void AddSpan(const RawSample& raw);
  void AddEpisode(const RawSample& raw);
  // Cuts a virtual thread's stack at its entry. False if the stack is only the carrier's.
  bool CutAtVirtualEntry(bool is_whole);
  ThreadId ThreadOf(uint32_t tid, int64_t virtual_id);
  LabelsId LabelsOf(const ThreadContext& context);
  void NameThreads();
  void CloseSamples();

  SampleBuffer& buffer_;
  FrameNamer& namer_;
  const ThreadRegistry& threads_;
  const Limits limits_;
  LiveSet* const live_;

  Dictionary dictionary_;
  // Until it closes, by when threads have their names, it refers to them by index in `unnamed_`.
  Batch open_;
  using ThreadKey = std::pair<uint32_t, int64_t>;  // A tid, and a virtual thread's id or 0.
  std::vector<ThreadKey> unnamed_;
  HashMap<ThreadKey, ThreadId> unnamed_index_;
  ThreadContext last_context_;
  LabelsId last_labels_ = kNoLabels;
  std::array<uint64_t, kEventKindCount> records_{};
  uint64_t dropped_spans_ = 0;
  size_t open_bytes_ = 0;        // Of its samples and its new stacks.
  int64_t epoch_offset_ns_ = 0;  // Fixed for a window, so that its times never jump.
  std::vector<FrameId> stack_;
  std::vector<std::pair<size_t, LiveTicket>> tickets_;  // Of samples in the open batch, by index.
};

}  // namespace prof
