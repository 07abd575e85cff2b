// Hands batches to a sink on another thread, in order, so that reading and adding up overlap.
// Context: allocates, and waits; never in a signal handler. Threads: one gives batches.
// When the sink is behind, Take() waits. If the sink throws, the giver's next call does.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "output/read/reader.h"

namespace prof {

class BatchWorker {
 public:
  // `sink` must outlive this.
  explicit BatchWorker(BatchSink sink) : sink_(sink), thread_([this] { Work(); }) {}
  BatchWorker(const BatchWorker&) = delete;
  BatchWorker& operator=(const BatchWorker&) = delete;
  ~BatchWorker();

  // Leaves it without samples and definitions.
  void Take(Batch& batch);
  // Waits until the sink has had them all.
  void Finish();

 private:
  void Work();
  void Stop();

  BatchSink sink_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Batch> waiting_;
  bool is_last_given_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace prof
