// The two ways to sample the Java heap, which JavaAllocEngine chooses between once the VM is live.
// Context: never in a signal handler. One at a time in a process.
#pragma once

#include <jvmti.h>

#include <atomic>
#include <memory>

#include "base/status.h"
#include "engines/alloc/java_alloc_engine.h"
#include "engines/engine.h"

namespace prof {

class JavaSampler {
 public:
  // Ends the sampling, on a thread that may call the JVM.
  virtual ~JavaSampler() = default;

  // On the monitor thread: brings the tickets up to date, if that can be done quickly.
  virtual void Flush() {}

  void SlowDown(uint32_t factor) { slowdown_.store(factor); }

 protected:
  uint32_t slowdown() const noexcept { return slowdown_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint32_t> slowdown_{1};
};

// Both run on a Java thread. `jvmti` is theirs alone, and is left with no capabilities.

// For JDK 11 and later.
StatusOr<std::unique_ptr<JavaSampler>> StartJvmtiSampler(const JavaAllocSettings& settings,
                                                         const EngineContext& context,
                                                         jvmtiEnv& jvmti);
// For JDK 8, and for `tlab`. Takes no tickets.
StatusOr<std::unique_ptr<JavaSampler>> StartTlabSampler(const JavaAllocSettings& settings,
                                                        const EngineContext& context,
                                                        jvmtiEnv& jvmti);

}  // namespace prof
