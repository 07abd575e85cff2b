// Times waits for monitors and for the locks of java.util.concurrent.
// Context: see Engine. One at a time in a process.
#pragma once

#include <cstdint>
#include <memory>

#include "base/status.h"
#include "engines/engine.h"

namespace prof {

struct JavaLockSettings {
  int64_t threshold_ns = 0;
};

StatusOr<std::unique_ptr<Engine>> MakeJavaLockEngine(const JavaLockSettings& settings,
                                                     const EngineContext& context);

}  // namespace prof
