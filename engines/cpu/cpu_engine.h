// Chooses the CPU engine that suits this process.
// Context: reads /proc, so only on a thread with private descriptors; never in a signal handler.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/status.h"
#include "engines/engine.h"

namespace prof {

enum class CpuSource : uint8_t {
  kBest,  // Perf where it is permitted and harmless, else thread timers.
  kPerf,
  kThreadTimers,
  kProcessTimer,
};

struct CpuSettings {
  CpuSource source = CpuSource::kBest;
  int64_t interval_ns = 0;
  int signal = 0;  // For timers; 0 picks one.
  bool beside_wall = false;
  std::string lender;  // Of perf events, if there is one.
};

StatusOr<std::unique_ptr<Engine>> MakeCpuEngine(CpuSettings settings, const EngineContext& context);

// One sample for each second of CPU time costs nothing worth saving.
inline uint32_t MostSlowdownOf(const CpuSettings& settings) {
  return SlowdownUpTo(kSecond, settings.interval_ns);
}

// A sample for `count` intervals of CPU time. Safe in a signal handler.
inline RawSample CpuSample(uint32_t count, int64_t interval_ns) noexcept {
  return {.weight = count * static_cast<uint64_t>(interval_ns), .count = count};
}

}  // namespace prof
