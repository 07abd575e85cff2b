// The events by which a JFR file says where its samples came from and what became of them: the
// standard ones, which other tools show, and our own, which hold every field exactly.
// Context: allocates; never in a signal handler.
#pragma once

#include <cstdint>

#include "output/jfr/encoder.h"
#include "profile/batch.h"

namespace prof::jfr {

// `start_ns` is the start of the file's window, since the epoch.
void PutSourceEvents(Encoder& out, int64_t ticks, const Source& source, int64_t start_ns);

// Under `nobatch`, after those.
void PutNoBatchSettings(Encoder& out, int64_t ticks, const Source& source);

void PutCostEvents(Encoder& out, int64_t ticks, const Cost& cost);
void PutTallyEvent(Encoder& out, int64_t ticks, int64_t duration, EventKind kind,
                   const Tally& tally);

// The file's drops so far, for tools that show only standard events.
void PutDroppedSetting(Encoder& out, int64_t ticks, uint64_t dropped);

}  // namespace prof::jfr
