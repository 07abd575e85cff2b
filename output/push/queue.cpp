#include "output/push/queue.h"

#include <utility>

namespace prof {
namespace {

size_t MemoryOf(const QueuedWindow& window) {
  return sizeof window + window.path.size() + window.bytes.size();
}

}  // namespace

bool PushQueue::Add(QueuedWindow window) {
  const std::lock_guard lock(mutex_);
  const uint64_t dropped = counts_.dropped;
  counts_.memory_bytes += MemoryOf(window);
  windows_.push_back(std::move(window));
  while (windows_.size() > 1 &&
         (windows_.size() > most_windows_ || counts_.memory_bytes > most_bytes_)) {
    DropOldest();
  }
  if (is_closed_) DropOldest();
  return counts_.dropped == dropped;
}

void PushQueue::DropOldest() {
  counts_.memory_bytes -= MemoryOf(windows_.front());
  windows_.pop_front();
  ++counts_.dropped;
}

void PushQueue::Hurry() {
  const std::lock_guard lock(mutex_);
  for (QueuedWindow& window : windows_) window.due_ns = 0;
}

void PushQueue::Close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  while (!windows_.empty()) DropOldest();
}

int64_t PushQueue::next_due_ns() const {
  const std::lock_guard lock(mutex_);
  return windows_.empty() ? INT64_MAX : windows_.front().due_ns;
}

PushCounts PushQueue::counts() const {
  const std::lock_guard lock(mutex_);
  PushCounts counts = counts_;
  counts.queued = windows_.size() + (is_one_taken_ ? 1 : 0);
  return counts;
}

std::optional<QueuedWindow> PushQueue::Take(int64_t now_ns) {
  const std::lock_guard lock(mutex_);
  if (windows_.empty() || windows_.front().due_ns > now_ns) return std::nullopt;
  counts_.memory_bytes -= MemoryOf(windows_.front());
  QueuedWindow window = std::move(windows_.front());
  windows_.pop_front();
  is_one_taken_ = true;
  return window;
}

void PushQueue::Finish(Fate fate, const std::string& reason) {
  const std::lock_guard lock(mutex_);
  is_one_taken_ = false;
  if (fate == Fate::kSent) ++counts_.sent;
  if (fate == Fate::kDropped) ++counts_.dropped;
  if (fate != Fate::kRefused) return;
  ++counts_.refused;
  counts_.last_refusal = reason;
}

void PushQueue::PutBack(QueuedWindow window) {
  const std::lock_guard lock(mutex_);
  is_one_taken_ = false;
  counts_.memory_bytes += MemoryOf(window);
  windows_.push_back(std::move(window));
}

void PushQueue::CountRequest(size_t bytes) {
  const std::lock_guard lock(mutex_);
  ++counts_.requests;
  counts_.bytes += bytes;
  counts_.is_failing = false;
}

void PushQueue::CountFailure(const std::string& reason) {
  const std::lock_guard lock(mutex_);
  ++counts_.failures;
  counts_.is_failing = true;
  counts_.last_failure = reason;
}

}  // namespace prof
