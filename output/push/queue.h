// The windows that wait for a backend, oldest first, and the count of what became of the others.
// Context: allocates; never in a signal handler. Threads: any.
// When full: the oldest window is dropped. A dropped window's file stays where it is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>

namespace prof {

struct QueuedWindow {
  std::string path;   // Absolute; or empty, and
  std::string bytes;  // this is what a file would hold.
  // If not 0, a file that starts at another time has replaced it.
  int64_t start_ns = 0;
  int64_t due_ns = 0;  // On the uploader's clock.
  // Found in a folder, so it does not count if it turns out that another process has sent it.
  bool is_found = false;
};

// Of windows, but for `requests` and `bytes`, which the backend has taken.
struct PushCounts {
  uint64_t sent = 0;
  uint64_t queued = 0;
  uint64_t refused = 0;
  uint64_t dropped = 0;
  uint64_t requests = 0;
  uint64_t bytes = 0;
  uint64_t failures = 0;  // Attempts that are to be repeated.
  bool is_failing = false;
  std::string last_failure;
  std::string last_refusal;
  size_t memory_bytes = 0;
};

class PushQueue {
 public:
  enum class Fate : uint8_t { kSent, kRefused, kDropped, kNotOurs };

  PushQueue(size_t most_windows, size_t most_bytes)
      : most_windows_(most_windows), most_bytes_(most_bytes) {}

  // False if that has cost a window.
  bool Add(QueuedWindow window);
  // Makes them all due.
  void Hurry();
  // Drops them all, and each that comes later.
  void Close();
  // INT64_MAX if there is none.
  int64_t next_due_ns() const;
  PushCounts counts() const;

  // The rest is for the uploader. A window that it has taken counts as queued, until one of the
  // next two calls.
  std::optional<QueuedWindow> Take(int64_t now_ns);
  void Finish(Fate fate, const std::string& reason = "");
  void PutBack(QueuedWindow window);
  void CountRequest(size_t bytes);
  void CountFailure(const std::string& reason);

 private:
  void DropOldest();

  const size_t most_windows_;
  const size_t most_bytes_;
  mutable std::mutex mutex_;
  std::deque<QueuedWindow> windows_;
  bool is_one_taken_ = false;
  bool is_closed_ = false;
  PushCounts counts_;
};

}  // namespace prof
