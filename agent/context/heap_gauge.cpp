#include "agent/context/heap_gauge.h"

#include <algorithm>
#include <string>

#include "base/hsperf.h"
#include "base/safe_memory.h"
#include "base/text.h"
#include "host/fault_guard.h"

namespace prof {
namespace {

int64_t SumAt(const std::vector<uintptr_t>& counters) {
  uint64_t sum = 0;
  for (const uintptr_t counter : counters) sum += SafeLoad<uint64_t>(counter);
  return std::max(static_cast<int64_t>(sum), kNotKnown);
}

}  // namespace

void HeapGauge::Read(Vitals& vitals) {
  const JvmLibrary* const library = jvm_.library();
  if (library == nullptr || !library->walk_layout || library->walk_layout->counters == 0 ||
      !FaultsAreGuarded()) {
    return;
  }
  // Null again once the JVM has ended.
  const uintptr_t prologue = SafeLoad(library->walk_layout->counters);
  if (prologue == 0) return;
  if (!has_looked_) FindCounters(prologue);
  if (used_.empty()) return;
  vitals.heap_used_bytes = SumAt(used_);
  vitals.heap_committed_bytes = SumAt(committed_);
}

void HeapGauge::FindCounters(uintptr_t prologue) {
  std::string bytes(hsperf::kPrologueBytes, '\0');
  if (!SafeCopy(bytes.data(), prologue, bytes.size())) return;
  bytes.resize(hsperf::BytesOnceStarted(bytes));
  if (bytes.empty() || !SafeCopy(bytes.data(), prologue, bytes.size())) return;
  has_looked_ = true;
  hsperf::ForEachCounter(bytes, [&](const hsperf::Counter& counter) {
    if (counter.type != 'J' || counter.data.size() < sizeof(int64_t)) return;
    const uintptr_t address = prologue + (counter.data.data() - bytes.data());
    if (MatchesStars("sun.gc.generation.*.space.*.used", counter.name)) used_.push_back(address);
    if (counter.name == "sun.gc.generation.0.capacity" ||
        counter.name == "sun.gc.generation.1.capacity") {
      committed_.push_back(address);
    }
  });
}

}  // namespace prof
