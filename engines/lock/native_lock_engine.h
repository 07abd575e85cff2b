// Times waits for pthread mutexes and rwlocks.
// Context: see Engine. One at a time in a process.
#pragma once

#include <cstdint>
#include <memory>

#include "base/status.h"
#include "engines/engine.h"

namespace prof {

struct NativeLockSettings {
  int64_t threshold_ns = 0;
};

StatusOr<std::unique_ptr<Engine>> MakeNativeLockEngine(const NativeLockSettings& settings,
                                                       const EngineContext& context);

}  // namespace prof
