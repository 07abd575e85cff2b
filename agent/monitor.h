// The thread that watches the host through /proc and does the engines' background work.
// Context: never in a signal handler. It never waits on a disk, on the JVM or on the collector.
#pragma once

#include <atomic>

#include "agent/context/vitals_keeper.h"
#include "agent/engine_set.h"
#include "base/log.h"
#include "base/status.h"
#include "base/wakeup.h"
#include "host/own_thread.h"
#include "host/thread_registry.h"

namespace prof {

class Monitor {
 public:
  Monitor(ThreadRegistry& threads, VitalsKeeper& vitals, Log& log)
      : threads_(threads), vitals_(vitals), log_(log) {}
  ~Monitor() { Stop(); }

  Wakeup& wakeup() { return wakeup_; }

  Status Start(EngineSet& engines);
  void Stop();

  // Has the engines record what they hold back, and the vital signs and the names of sampled
  // threads read. Waits for that, but only briefly.
  void Flush();

 private:
  void Run(EngineSet& engines);
  void EndIfHostIsGone();
  void FindThreads(int64_t now_ns);

  ThreadRegistry& threads_;
  VitalsKeeper& vitals_;
  Log& log_;
  Wakeup wakeup_;
  Wakeup flushed_;
  std::atomic<bool> flush_wanted_{false};
  std::atomic<bool> stopping_{false};
  int64_t next_full_scan_ns_ = 0;
  bool host_was_gone_ = false;
  bool warned_ = false;
  OwnThread thread_;
};

}  // namespace prof
