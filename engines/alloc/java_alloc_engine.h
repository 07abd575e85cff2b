// Samples allocations on the Java heap.
// Context: see Engine. One at a time in a process.
#pragma once

#include <cstdint>
#include <memory>

#include "base/status.h"
#include "engines/engine.h"

namespace prof {

struct JavaAllocSettings {
  uint64_t interval_bytes = 0;
  bool live = false;  // Take a ticket for each sample.
  bool prefers_tlab = false;
};

StatusOr<std::unique_ptr<Engine>> MakeJavaAllocEngine(const JavaAllocSettings& settings,
                                                      const EngineContext& context);

}  // namespace prof
