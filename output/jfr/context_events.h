// The JFR events for what profile/vitals.h holds. docs/formats.md gives the fields.
// Context: allocates; never in a signal handler.
#pragma once

#include <cstdint>

#include "output/jfr/encoder.h"
#include "profile/vitals.h"

namespace prof::jfr {

// `ticks` is when each began.
void PutVitalsEvents(Encoder& out, int64_t ticks, const Vitals& vitals);
void PutEpisodeEvent(Encoder& out, int64_t ticks, const Episode& episode, uint32_t thread_key);
void PutNeighbourEvent(Encoder& out, int64_t ticks, const Neighbour& process);

}  // namespace prof::jfr
