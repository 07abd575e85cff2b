// A pointer that signal handlers and hooks may follow while its owner may withdraw it at any time.
// Context: Borrow is safe in a signal handler; the owner's side sleeps. Threads: any.
#pragma once

#include <atomic>
#include <ctime>

#include "base/clock.h"

namespace prof {

template <typename T>
class Published {
 public:
  // Null if nothing is published. Otherwise the object lives at least as long as this does.
  class Borrow {
   public:
    explicit Borrow(Published& from) noexcept : from_(from) {
      from_.borrowers_.fetch_add(1);
      object_ = from_.object_.load();
    }
    Borrow(const Borrow&) = delete;
    Borrow& operator=(const Borrow&) = delete;
    ~Borrow() { from_.borrowers_.fetch_sub(1); }

    explicit operator bool() const noexcept { return object_ != nullptr; }
    T* operator->() const noexcept { return object_; }

   private:
    Published& from_;
    T* object_;
  };

  void Publish(T* object) noexcept { object_.store(object); }

  // On return nobody uses the object. There is no timeout, since freeing it early would be worse.
  void Withdraw() noexcept {
    object_.store(nullptr);
    AwaitBorrowers();
  }

  // Returns once every Borrow that began before the call has ended, or at the deadline.
  void AwaitBorrowers(int64_t deadline_ns = INT64_MAX) const noexcept {
    const timespec pause = ToTimespec(100 * kMicrosecond);
    while (borrowers_.load() != 0 && MonotonicNanos() < deadline_ns) nanosleep(&pause, nullptr);
  }

 private:
  std::atomic<T*> object_{nullptr};
  std::atomic<int> borrowers_{0};
};

}  // namespace prof
