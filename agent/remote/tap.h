// Copies a recording's batches to a client, as JFR, without disturbing the recording.
// Context: allocates; never in a signal handler. Threads: the collector, except where noted.
// When full: while the client is too far behind, its samples are dropped, and counted.
#pragma once

#include <atomic>
#include <bitset>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "agent/remote/outbox.h"
#include "output/jfr/jfr_writer.h"
#include "profile/batch.h"

namespace prof {

// Sends chunks of the JVM's after the rest of a file, whose first header is `header`.
void SendJvmChunks(const PlacedChunks& chunks, const std::string& header, Outbox& outbox);

class Tap {
 public:
  struct Plan {
    std::bitset<kEventKindCount> engines;
    bool live = false;
    int64_t end_ns = INT64_MAX;  // On the monotonic clock.
    size_t memory_limit = 0;
    bool owns_recording = false;  // Which then ends when this does.
    JfrOptions jfr;               // What the client will write its file by.
  };

  Tap(const Plan& plan, std::shared_ptr<Outbox> outbox) : plan_(plan), outbox_(std::move(outbox)) {}

  // These four are for any thread.
  void EndEarly() { ends_early_.store(true); }
  int64_t end_ns() const { return ends_early_.load() ? 0 : plan_.end_ns; }
  bool owns_recording() const { return plan_.owns_recording; }
  Outbox& outbox() const { return *outbox_; }

  // The first batch must restart ids.
  void Add(const Batch& batch);
  // Whether it has missed definitions, and could go on if ids were restarted; or the client should
  // begin a chunk.
  bool needs_new_ids() const { return has_gap_ ? HasRoom() : is_chunk_full_; }
  // Sends what it has held back. Leaves the outbox open.
  void End();
  // Only the first counts.
  void WarnOfDrops(absl::string_view cause);

 private:
  bool HasRoom() const { return outbox_->bytes() <= plan_.memory_limit; }
  bool Wants(EventKind kind) const;
  Batch WantedPartOf(const Batch& batch);
  void Skip(const Batch& batch);
  void Send(const Batch& batch);

  const Plan plan_;
  const std::shared_ptr<Outbox> outbox_;
  std::atomic<bool> ends_early_{false};
  std::optional<JfrWriter> writer_;
  std::shared_ptr<const Source> whole_source_;
  std::shared_ptr<const Source> source_;
  std::optional<Batch> skipped_;   // The time and the tallies that are still owed.
  std::optional<Batch> snapshot_;  // The latest.
  int64_t chunk_start_ns_ = 0;     // These two of the client's chunk.
  uint64_t chunk_offset_ = 0;
  bool is_chunk_full_ = false;
  bool has_gap_ = false;
  bool has_warned_ = false;
};

// The taps of one recording. A new one joins between two batches, so that it gets no earlier
// sample.
class Taps {
 public:
  static constexpr size_t kMost = 4;

  // For any thread. One that owns the recording must come before the first batch.
  Status Add(std::shared_ptr<Tap> tap);

  // When the open batch should next be closed, for a tap to join or leave.
  int64_t next_change_ns() const;
  bool OwnerHasEnded(int64_t now_ns) const;
  bool empty() const { return next_change_ns() == INT64_MAX && joined_.empty(); }

  void Feed(const Batch& batch);
  // For samples that never reached the taps. Tells each client once.
  void WarnOfSlowDisk();
  // Just after a batch that ended at `now_ns`. True if the next one must restart ids.
  bool Update(int64_t now_ns);

  // After the last batch; `why` is for those that expected more. None can be added from now on.
  void End(int64_t now_ns, absl::string_view why);
  // Tells the clients that the recording is over, and waits until they have it all.
  void Close(int64_t deadline_ns);

 private:
  std::vector<std::shared_ptr<Tap>> joined_;

  mutable std::mutex mutex_;  // Guards the rest, and changes to joined_.
  std::vector<std::shared_ptr<Tap>> joining_;
  bool has_ended_ = false;
};

}  // namespace prof
