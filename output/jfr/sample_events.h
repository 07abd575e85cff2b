// The JFR event for each kind of sample. docs/formats.md gives the fields.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>

#include "output/jfr/encoder.h"
#include "output/jfr/pools.h"
#include "profile/batch.h"

namespace prof::jfr {

// They share a type, as other tools expect, and libprof.SampleKind tells them apart.
constexpr bool IsExecutionSample(EventKind kind, bool no_batch) {
  return kind == EventKind::kCpu || kind == EventKind::kCounter ||
         (kind == EventKind::kWall && no_batch);
}

// What a sample's events need beyond the sample.
struct Circumstances {
  int64_t ticks = 0;  // Of the sample's time.
  int64_t snapshot_ticks = 0;
  uint64_t interval = 0;       // Of the engine.
  bool is_aggregated = false;  // Then every event starts at `ticks`.
  bool is_folded = false;      // Then one event stands for all, and only our reader knows how many.
  bool no_batch = false;
};

// How many events other tools need to see its count.
uint64_t EventsFor(const Sample& sample, bool no_batch);

// Calls `after_each` between events, of which there may be very many.
void PutSampleEvents(Encoder& out, const Pools& pools, const Sample& sample,
                     const Circumstances& circumstances, absl::FunctionRef<void()> after_each);

}  // namespace prof::jfr
