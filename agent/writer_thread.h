// Runs a WindowWriter on a thread with private descriptors, so that a slow disk holds up nobody
// else and the host cannot close our files. The thread starts with the first job. Context: never in
// a signal handler. Threads: any.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/log.h"
#include "base/status.h"
#include "host/own_thread.h"
#include "output/window_writer.h"

namespace prof {

class WriterThread {
 public:
  struct Manner {
    bool held = false;  // Jobs wait for Release(), and are dropped if that never comes.
    // Files written since the process was born are spared, as those from before an exec.
    bool is_new_program = false;
  };

  WriterThread(std::unique_ptr<WindowWriter> writer, Manner manner, Log& log);
  // Waits for the disk; see Finish().
  ~WriterThread();

  void Release();

  // These return at once. See WindowWriter.
  void Add(Batch batch);
  void Rotate();
  void Publish();
  void HandOverLast();

  // These wait, until a deadline on the monotonic clock, and release the queue.
  StatusOr<std::string> Dump(OutputSettings request, int64_t deadline_ns,
                             SharedBatches instead = {});
  StatusOr<WindowCopy> Copy(int64_t deadline_ns, SharedBatches instead = {});
  StatusOr<std::string> ReadFile(WindowCopy::FileTicket file, uint64_t begin, uint64_t end,
                                 int64_t deadline_ns);
  // False if some job is still not done.
  bool Finish(int64_t deadline_ns);

  // Once, for this and for a job that has been running for seconds.
  void WarnOfSlowDisk();

  size_t waiting_bytes() const;
  WindowWriter::Counts counts() const;

 private:
  struct Job {
    std::function<Status(WindowWriter&)> run;
    size_t bytes;
  };

  // Waits for this job alone. `if_late` is the error for a missed deadline.
  template <typename T>
  StatusOr<T> Ask(std::function<StatusOr<T>(WindowWriter&)> question, int64_t deadline_ns,
                  absl::string_view if_late);
  void Post(Job job);
  void StartIfNeeded(const std::unique_lock<std::mutex>& held);
  void Run();

  Log& log_;
  std::unique_ptr<WindowWriter> writer_;  // Used and destroyed on the thread, once that runs.

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> jobs_;  // The first may be running.
  size_t waiting_bytes_ = 0;
  WindowWriter::Counts counts_;
  std::optional<int64_t> job_start_ns_;  // Of the one that is running.
  const bool is_new_program_;
  bool held_;
  std::atomic<bool> has_warned_of_stall_{false};
  bool closing_ = false;
  bool warned_ = false;
  OwnThread thread_;
};

}  // namespace prof
