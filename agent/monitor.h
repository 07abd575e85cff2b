// The thread that watches the host through /proc and does the engines' background work.
// Context: never in a signal handler. It never waits on a disk, on the JVM or on the collector.
#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "base/log.h"
#include "base/status.h"
#include "base/wakeup.h"
#include "engines/engine.h"
#include "host/own_thread.h"
#include "host/thread_registry.h"

namespace prof {

class Monitor {
 public:
  Monitor(ThreadRegistry& threads, Log& log) : threads_(threads), log_(log) {}
  ~Monitor() { Stop(); }

  Wakeup& wakeup() { return wakeup_; }

  Status Start(std::span<const std::unique_ptr<Engine>> engines);
  void Stop();

  // Has the names of recently sampled threads read now. Waits for that, but only briefly.
  void RefreshNames();

 private:
  void Run(std::span<const std::unique_ptr<Engine>> engines);
  void FindThreads(int64_t now_ns);

  ThreadRegistry& threads_;
  Log& log_;
  Wakeup wakeup_;
  Wakeup names_refreshed_;
  std::atomic<bool> names_wanted_{false};
  std::atomic<bool> stopping_{false};
  int64_t next_full_scan_ns_ = 0;
  bool warned_ = false;
  OwnThread thread_;
};

}  // namespace prof
