// Samples the malloc family and operator new.
// Context: see Engine. One at a time in a process.
#pragma once

#include <cstdint>
#include <memory>

#include "base/status.h"
#include "engines/engine.h"

namespace prof {

struct NativeAllocSettings {
  uint64_t interval_bytes = 0;  // 1 records every call.
  bool live = false;            // Take a ticket for each sample.
  bool record_frees = true;     // As kNativeFree samples.
};

StatusOr<std::unique_ptr<Engine>> MakeNativeAllocEngine(const NativeAllocSettings& settings,
                                                        const EngineContext& context);

}  // namespace prof
