// An engine is one source of events: it decides when to sample, and with what weight.
// Context: never in a signal handler; each method says which thread calls it.
#pragma once

#include <cstdint>

#include "base/log.h"
#include "base/status.h"
#include "base/wakeup.h"
#include "engines/sample_recorder.h"
#include "host/thread_registry.h"
#include "profile/batch.h"

namespace prof {

// What a recording lends its engines. All of it outlives them.
struct EngineContext {
  ThreadRegistry& threads;
  SampleRecorder& recorder;
  Wakeup& monitor;  // Signal it to have Tend() called soon.
  Log& log;
  uint64_t seed;
};

class Engine {
 public:
  virtual ~Engine() = default;

  // Any thread.
  virtual EngineInfo info() const = 0;

  // On the thread that starts the recording, which may be the host's: must be quick.
  virtual Status Start() = 0;

  // Background work, on the monitor thread, which has private descriptors and must not call the
  // JVM. Returns when it next wants to run, on the monotonic clock; it may be run sooner.
  virtual int64_t Tend(int64_t now_ns) = 0;

  // After the last Tend(), and only if Start() succeeded. On return the engine records nothing
  // more.
  virtual void Stop() = 0;
};

}  // namespace prof
