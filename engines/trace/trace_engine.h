// Counts and times calls of Java methods, by rewriting their classes.
// Context: see Engine. One of each at a time in a process.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/status.h"
#include "engines/engine.h"

namespace prof {

struct TraceTarget {
  std::string pattern;
  int64_t threshold_ns = 0;
};

// Yields kTrace.
StatusOr<std::unique_ptr<Engine>> MakeTraceEngine(const std::vector<TraceTarget>& targets,
                                                  const EngineContext& context);

// Yields kCounter: one sample for each `interval` calls.
StatusOr<std::unique_ptr<Engine>> MakeCallEngine(const std::string& pattern, uint64_t interval,
                                                 const EngineContext& context);

}  // namespace prof
