// The latest batches of a recording, in stretches that each stand alone, so that the oldest can go.
// Context: allocates; never in a signal handler. Threads: one, except for Held().
// When full: it holds less time than it was asked to.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>

#include "output/window_writer.h"
#include "profile/batch.h"

namespace prof {

class Lookback {
 public:
  Lookback(int64_t length_ns, size_t memory_limit)
      : length_ns_(length_ns), memory_limit_(memory_limit) {}

  // The first must restart ids, and so must the next once wants_new_ids(). Of snapshots, the
  // latest is kept. False if memory has cost it some of its time.
  bool Add(Batch batch);
  bool wants_new_ids() const;

  // Gives those that it has not given before, without the snapshot.
  void GiveNew(absl::FunctionRef<void(const Batch&)> take);

  // Any thread. Oldest first, and then any snapshot.
  SharedBatches Held() const;
  int64_t held_ns() const;

 private:
  struct Stretch {
    SharedBatches batches;
    size_t given = 0;
    size_t bytes = 0;

    int64_t start_ns() const { return batches.front()->start_ns; }
    int64_t end_ns() const { return batches.back()->end_ns; }
  };

  const int64_t length_ns_;
  const size_t memory_limit_;
  size_t bytes_ = 0;
  mutable std::mutex mutex_;  // For changes to these two, and for other threads' reading.
  std::deque<Stretch> stretches_;
  std::shared_ptr<const Batch> snapshot_;
};

}  // namespace prof
