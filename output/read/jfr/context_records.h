// Reads back the events of output/jfr/context_events.h. Each gives nothing for impossible times.
// Context: allocates; never in a signal handler.
#pragma once

#include <optional>

#include "output/read/jfr/chunk.h"
#include "profile/vitals.h"

namespace prof::jfr_in {

std::optional<Vitals> ReadVitals(const Chunk& chunk, const Record& event);
// Without its thread.
std::optional<Episode> ReadEpisode(const Chunk& chunk, const Record& event, EpisodeKind kind);
Neighbour ReadNeighbour(const Chunk& chunk, const Record& event);

}  // namespace prof::jfr_in
