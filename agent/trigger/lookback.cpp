#include "agent/trigger/lookback.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "profile/batch_size.h"

namespace prof {
namespace {

// Each repeats the names that it needs, so more of them would cost more time and memory.
constexpr int kStretches = 6;
// Batches close a little early or late.
constexpr int64_t kBatchJitter = 100 * kMillisecond;

}  // namespace

bool Lookback::Add(Batch batch) {
  const std::lock_guard lock(mutex_);
  if (batch.is_snapshot) {
    snapshot_ = std::make_shared<const Batch>(std::move(batch));
    return true;
  }
  if (batch.restarts_ids || stretches_.empty()) stretches_.emplace_back();
  batch.samples.shrink_to_fit();
  const size_t bytes = BytesOf(batch);
  const int64_t wanted_from_ns = batch.start_ns - length_ns_;
  bytes_ += bytes;
  stretches_.back().bytes += bytes;
  stretches_.back().batches.push_back(std::make_shared<const Batch>(std::move(batch)));

  bool is_whole = true;
  while (stretches_.size() > 1) {
    const bool is_wanted = stretches_.front().end_ns() > wanted_from_ns;
    if (is_wanted && bytes_ <= memory_limit_) break;
    is_whole &= !is_wanted;
    bytes_ -= stretches_.front().bytes;
    stretches_.pop_front();
  }
  return is_whole;
}

bool Lookback::wants_new_ids() const {
  if (stretches_.empty()) return false;
  const Stretch& last = stretches_.back();
  return last.bytes > memory_limit_ / kStretches ||
         last.end_ns() - last.start_ns() + kBatchJitter >=
             std::max(length_ns_ / kStretches, kSecond);
}

void Lookback::GiveNew(absl::FunctionRef<void(const Batch&)> take) {
  for (Stretch& stretch : stretches_) {
    while (stretch.given < stretch.batches.size()) take(*stretch.batches[stretch.given++]);
  }
}

SharedBatches Lookback::Held() const {
  const std::lock_guard lock(mutex_);
  SharedBatches held;
  for (const Stretch& stretch : stretches_)
    held.insert(held.end(), stretch.batches.begin(), stretch.batches.end());
  if (snapshot_ != nullptr) held.push_back(snapshot_);
  return held;
}

int64_t Lookback::held_ns() const {
  const std::lock_guard lock(mutex_);
  return stretches_.empty() ? 0 : stretches_.back().end_ns() - stretches_.front().start_ns();
}

}  // namespace prof
