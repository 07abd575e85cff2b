// Samples every thread by elapsed time, running or not.
// Context: see Engine. One at a time in a process.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/status.h"
#include "engines/engine.h"

namespace prof {

struct WallSettings {
  int64_t interval_ns = 0;
  bool blocked_only = false;
  // Each is a thread id, a range such as "120-127", or a name with `*` for any text, or empty
  // for those that the program chooses. None means all.
  std::vector<std::string> threads;
};

StatusOr<std::unique_ptr<Engine>> MakeWallEngine(const WallSettings& settings,
                                                 const EngineContext& context);

}  // namespace prof
