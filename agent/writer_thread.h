// Runs a WindowWriter on a thread with private descriptors, so that a slow disk holds up nobody
// else and the host cannot close our files. The thread starts with the first job. Context: never in
// a signal handler. Threads: any.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "base/log.h"
#include "base/status.h"
#include "host/own_thread.h"
#include "output/window_writer.h"

namespace prof {

class WriterThread {
 public:
  // If `held`, jobs wait for Release(), and are dropped if that never comes.
  WriterThread(std::unique_ptr<WindowWriter> writer, bool held, Log& log);
  // Waits for the disk; see Finish().
  ~WriterThread();

  void Release();

  // These return at once. See WindowWriter.
  void Add(Batch batch);
  void Rotate();
  void Publish();

  // These wait, until a deadline on the monotonic clock, and release the queue.
  StatusOr<std::string> Dump(OutputSettings request, int64_t deadline_ns);
  StatusOr<WindowCopy> Copy(int64_t deadline_ns);
  StatusOr<std::string> ReadFile(WindowCopy::FileTicket file, uint64_t begin, uint64_t end,
                                 int64_t deadline_ns);
  // False if some job is still not done.
  bool Finish(int64_t deadline_ns);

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
  bool held_;
  bool closing_ = false;
  bool warned_ = false;
  OwnThread thread_;
};

}  // namespace prof
