// Samples the wall time of virtual threads that are not mounted, which no signal reaches. Each look
// takes a random subset, and stands for the time since the last. With many threads, looks are
// rarer. Context: never in a signal handler. One at a time in a process.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/random.h"
#include "base/wakeup.h"
#include "engines/engine.h"
#include "engines/wall/sample_times.h"
#include "engines/wall/thread_selection.h"
#include "host/own_thread.h"
#include "host/virtual_threads.h"

namespace prof {

class VirtualSampler {
 public:
  VirtualSampler(const EngineContext& context, const SampleTimes& times,
                 const ThreadSelection& selection, int64_t interval_ns, bool blocked_only)
      : context_(context),
        times_(times),
        selection_(selection),
        interval_ns_(interval_ns),
        blocked_only_(blocked_only),
        random_(~context.seed) {}

  // As in Engine. Nothing happens unless there turns out to be a JVM with virtual threads.
  void Start();
  void SlowDown(uint32_t factor) { slowdown_.store(factor); }
  void Stop();

 private:
  void Run(jvmtiEnv& jvmti, JNIEnv& jni);
  void Record(jvmtiEnv& jvmti, const VirtualThreadList::Unmounted& unmounted, int64_t intervals);

  const EngineContext& context_;
  const SampleTimes& times_;
  const ThreadSelection& selection_;
  const int64_t interval_ns_;
  const bool blocked_only_;
  Random random_;
  std::atomic<bool> is_started_{false};
  std::atomic<uint32_t> slowdown_{1};
  Wakeup stop_;
  OwnThread thread_;
};

}  // namespace prof
