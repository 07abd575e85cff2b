// Gathers a chunk's samples into batches of a bounded size, which keep the contract of reader.h.
// Context: allocates; never in a signal handler. Threads: one at a time.
// The batches of a period cover it without overlap. `taken` is counted here, so it is right even if
// a part of the file is lost. When a snapshot is full, its further samples count as dropped.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "output/read/jfr/chunk.h"
#include "output/read/jfr/names.h"
#include "output/read/reader.h"
#include "profile/batch.h"

namespace prof::jfr_in {

// What lasts from one chunk to the next.
struct Stream {
  BatchSink sink;
  Allowance allowance;
  std::shared_ptr<const Source> source;  // Of the last batch.
  int64_t end_ns = 0;                    // Likewise.
  uint64_t batches = 0;
  uint64_t samples = 0;
  uint64_t nameless_samples = 0;  // Left out, because their stacks are lost.
};

class Batches {
 public:
  Batches(Stream& stream, const Chunk& chunk, Names& names)
      : stream_(stream), chunk_(chunk), names_(names) {}

  // Ends the period, and returns the source of those to come.
  Source& ChangeSource();

  // Without a call of this, a period is as long as the chunk.
  void StartPeriod(int64_t start_ns, int64_t end_ns);
  // Makes a snapshot of the period if it is still empty, and otherwise starts one.
  void StartSnapshot(int64_t time_ns);
  void EndPeriod();
  // Ends the period too, and restarts ids.
  void EndSection();

  bool in_snapshot() const { return batch_.is_snapshot; }
  // Its ids must have come from `names` since the last call of a function above.
  void Add(const Sample& sample);
  void Add(const Span& span);
  void Add(Episode episode);
  void Add(const Vitals& vitals);
  void Add(Neighbour process);
  void AddNameless(uint64_t count);
  // Its `taken` is ignored.
  void Add(EventKind kind, const Tally& tally);
  void Add(const Cost& cost);
  // For the batches from this one on.
  void SetMonotonicZero(int64_t zero_ns) { monotonic_zero_ns_ = zero_ns; }

  void Finish();

 private:
  template <typename Item>
  void AddBesideSamples(std::vector<Item>& list, Item item);
  void RequirePeriod();
  void RequireEngine(EventKind kind);
  void Emit(int64_t end_ns);

  Stream& stream_;
  const Chunk& chunk_;
  Names& names_;
  Source source_;
  bool source_changed_ = true;
  std::optional<int64_t> period_end_ns_;
  int64_t latest_ns_ = 0;  // Of the batch's samples.
  int64_t monotonic_zero_ns_ = 0;
  bool lacks_samples_ = false;
  bool has_emitted_ = false;
  Batch batch_{.restarts_ids = true};
};

}  // namespace prof::jfr_in
