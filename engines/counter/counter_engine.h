// Samples any perf event: each thread has one, and each of its overflows is a sample.
// Context: never in a signal handler. One at a time in a process.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/counter_name.h"
#include "engines/engine.h"

namespace prof {

struct CounterSettings {
  std::optional<CounterName> name;  // Empty for CPU time, which then counts as the `cpu` event.
  uint64_t interval = 1;
  bool user_only = false;
  int cpu = -1;        // Any.
  std::string lender;  // Of the events, if there is one.
};

StatusOr<std::unique_ptr<Engine>> MakeCounterEngine(const CounterSettings& settings,
                                                    const EngineContext& context);

}  // namespace prof
