#include "agent/remote/outbox.h"

#include <chrono>
#include <utility>

#include "base/clock.h"
#include "control/messages.h"

namespace prof {
namespace {

constexpr size_t kMaxWaitingForLog = 4096;

std::chrono::nanoseconds Until(int64_t deadline_ns) {
  return std::chrono::nanoseconds(deadline_ns - MonotonicNanos());
}

}  // namespace

void Outbox::Write(LogLevel level, absl::string_view message) {
  const std::lock_guard lock(mutex_);
  if (waiting_.size() < kMaxWaitingForLog) AddLocked({EncodeLog(level, message)});
}

void Outbox::Add(std::string messages) {
  const std::lock_guard lock(mutex_);
  AddLocked({std::move(messages)});
}

void Outbox::AddMadeLater(Maker make) {
  const std::lock_guard lock(mutex_);
  AddLocked({.make = std::move(make)});
}

void Outbox::Close(const Status& outcome) {
  const std::lock_guard lock(mutex_);
  AddLocked(
      {EncodeMessage(outcome.ok() ? MessageType::kDone : MessageType::kFailed, outcome.message())});
  closed_ = true;
}

void Outbox::AddLocked(Entry entry) {
  if (closed_ || abandoned_) return;
  bytes_ += entry.bytes();
  waiting_.push_back(std::move(entry));
  changed_.notify_all();
}

bool Outbox::SendWaiting(absl::FunctionRef<Status(absl::string_view)> send, int64_t deadline_ns) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, Until(deadline_ns), [&] { return !waiting_.empty() || abandoned_; });
  while (!waiting_.empty()) {
    const Entry entry = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    bool is_sent = true;
    const auto send_piece = [&](absl::string_view piece) { is_sent = is_sent && send(piece).ok(); };
    entry.make ? entry.make(send_piece) : send_piece(entry.messages);
    if (!is_sent) {
      Abandon();
      return false;
    }
    lock.lock();
    bytes_ -= entry.bytes();
  }
  changed_.notify_all();
  return !closed_ && !abandoned_;
}

void Outbox::Abandon() {
  const std::lock_guard lock(mutex_);
  abandoned_ = true;
  waiting_.clear();
  bytes_ = 0;
  changed_.notify_all();
}

void Outbox::AwaitSent(int64_t deadline_ns) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, Until(deadline_ns), [&] { return bytes_ == 0; });
}

bool Outbox::closed() const {
  const std::lock_guard lock(mutex_);
  return closed_;
}

size_t Outbox::bytes() const {
  const std::lock_guard lock(mutex_);
  return bytes_;
}

}  // namespace prof
