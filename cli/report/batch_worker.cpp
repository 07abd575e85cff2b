#include "cli/report/batch_worker.h"

#include <utility>

namespace prof {
namespace {

constexpr size_t kMostWaiting = 4;

}  // namespace

BatchWorker::~BatchWorker() { Stop(); }

void BatchWorker::Take(Batch& batch) {
  Definitions added = std::exchange(batch.added, {});
  std::vector<Sample> samples = std::exchange(batch.samples, {});
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return waiting_.size() < kMostWaiting || failure_; });
  if (failure_) std::rethrow_exception(failure_);
  Batch& taken = waiting_.emplace_back(batch);
  taken.added = std::move(added);
  taken.samples = std::move(samples);
  lock.unlock();
  changed_.notify_all();
}

void BatchWorker::Finish() {
  Stop();
  if (failure_) std::rethrow_exception(failure_);
}

void BatchWorker::Stop() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_last_given_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void BatchWorker::Work() {
  try {
    while (true) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return !waiting_.empty() || is_last_given_; });
      if (waiting_.empty()) return;
      Batch batch = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      changed_.notify_all();
      sink_(batch);
    }
  } catch (...) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
    changed_.notify_all();
  }
}

}  // namespace prof
