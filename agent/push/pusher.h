// Runs an Uploader on a thread with private descriptors, so that a slow server holds up nobody and
// the host cannot close our connection. Context: never in a signal handler. Threads: any.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "agent/charter.h"
#include "base/log.h"
#include "base/wakeup.h"
#include "host/own_thread.h"
#include "output/push/queue.h"
#include "output/push/uploader.h"
#include "output/window_writer.h"

namespace prof {

// The longest that an exit waits for the backend.
inline constexpr int64_t kLastPushWait = 2 * kSecond;

class Pusher {
 public:
  // `output` is this process's. `adopts` also sends what earlier runs have left unsent.
  Pusher(const Charter& charter, Endpoint endpoint, OutputSettings output, bool adopts, Log& log);
  // Waits for the thread; see Finish().
  ~Pusher();

  // Idempotent. Add does it too.
  void Start();
  // For the writer's thread.
  void Add(FinishedWindow window);

  // Sends what it can at once, until a failure or a deadline on the monotonic clock, and ends.
  // False if the thread has not ended by then. Takes no lock and allocates nothing.
  bool Finish(int64_t deadline_ns) noexcept;
  // After a Finish that has succeeded, takes up the queue again at the next Start.
  void Reopen();
  // Once, of the windows that are still queued, if any.
  void WarnOfUnsent();

  PushCounts counts() const { return queue_.counts(); }
  const std::string& destination() const { return destination_; }

 private:
  void Run();
  // Gives files their receipts once the same window has been sent from memory.
  void NoteCopies(int64_t start_ns, const std::string& path, bool is_sent);
  void Serve(Uploader& uploader);
  void SendLast(Uploader& uploader);
  bool IsOutOfTime() const { return MonotonicNanos() >= deadline_ns_.load(); }

  struct Copies {
    bool is_sent = false;
    std::vector<std::string> paths;
  };

  const PushConfig config_;
  const Surroundings surroundings_;
  const OutputSettings output_;
  const std::string destination_;
  const Receipts receipts_;
  bool adopts_;
  Log& log_;
  const Uploader::Plan plan_;
  const int64_t delay_ns_;  // Of each window, so that a fleet does not upload in step.
  PushQueue queue_;
  std::mutex copies_mutex_;
  std::map<int64_t, Copies> copies_;  // By the window's start.

  std::atomic<int64_t> deadline_ns_{INT64_MAX};
  std::atomic<bool> is_running_{false};
  std::atomic<bool> is_latest_in_memory_{false};
  std::atomic<bool> has_warned_of_dropping_{false};
  std::atomic<bool> has_warned_of_unsent_{false};
  Wakeup wakeup_;
  Wakeup ended_;
  std::mutex start_mutex_;
  bool has_warned_of_thread_ = false;
  OwnThread thread_;
};

}  // namespace prof
