// An engine is one source of events: it decides when to sample, and with what weight.
// Context: never in a signal handler; each method says which thread calls it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/log.h"
#include "base/status.h"
#include "base/wakeup.h"
#include "engines/cost_meter.h"
#include "engines/sample_recorder.h"
#include "host/jvm.h"
#include "host/thread_registry.h"
#include "profile/batch.h"
#include "profile/live_tickets.h"

namespace prof {

class ThreadViewer;

// What a recording lends its engines. All of it outlives them.
struct EngineContext {
  ThreadRegistry& threads;
  Modules& modules;
  Jvm& jvm;
  SampleRecorder& recorder;
  ThreadViewer& viewer;
  LiveTickets& tickets;
  Wakeup& monitor;  // Signal it to have Tend() called soon.
  Log& log;
  uint64_t seed;
  CostMeter& costs;
};

// For Engine::most_slowdown(): that which takes `interval` no further than `longest`.
inline uint32_t SlowdownUpTo(uint64_t longest, uint64_t interval) {
  return std::bit_floor(static_cast<uint32_t>(
      std::clamp<uint64_t>(longest / std::max<uint64_t>(interval, 1), 1, 1 << 30)));
}

// Made on a thread with private descriptors, and so without calling the JVM.
class Engine {
 public:
  virtual ~Engine() = default;

  // Any thread. The recording fills in `event`.
  virtual EngineInfo info() const = 0;

  // On the thread that starts the recording, which may be the host's: must be quick. The JVM may
  // not be live, or even connected, yet; see Jvm::OnLive.
  virtual Status Start() = 0;

  // Background work, on the monitor thread, which has private descriptors and must not call the
  // JVM. Returns when it next wants to run, on the monotonic clock; it may be run sooner.
  virtual int64_t Tend(int64_t /*now_ns*/) { return INT64_MAX; }

  // On the monitor thread, just before each batch closes: records whatever has been held back, so
  // that it counts in the window in which it happened.
  virtual void Flush(int64_t /*now_ns*/) {}

  // Any thread. The most that SlowDown() takes, a power of two; 1 if the rate cannot change.
  virtual uint32_t most_slowdown() const { return 1; }
  // On the monitor thread: from now on takes 1/`factor` of the samples, which weigh that much more.
  virtual void SlowDown(uint32_t /*factor*/) {}

  // On the collector, perhaps before Stop(), and briefly. An engine whose Stop() has the JVM free
  // code records nothing from now on, and returns true: its samples are then named first.
  virtual bool Hush() { return false; }

  // On a thread that may call the JVM, after the last Tend() and Flush(), and only if
  // Start() succeeded. On return the engine records nothing more, and returns no tickets.
  virtual void Stop() = 0;
};

}  // namespace prof
