#include "engines/cost_meter.h"

#include "base/random.h"
#include "base/thread_local.h"
#include "host/thread_registry.h"

namespace prof {
namespace {

constexpr int64_t kCallsPerTimedOne = 8;
PROF_THREAD_LOCAL uint32_t short_hooks = 0;

}  // namespace

int64_t CostMeter::Draw() noexcept {
  Random random(static_cast<uint64_t>(CurrentTid()) << 32 | ++short_hooks);
  return random.Next() % kCallsPerTimedOne == 0 ? kCallsPerTimedOne : 0;
}

}  // namespace prof
