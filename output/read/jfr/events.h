// Reads the samples of one chunk, by the rules of whoever wrote it. docs/reading.md gives them.
// Context: allocates, and waits on the disk; never in a signal handler.
#pragma once

#include "base/status.h"
#include "output/read/jfr/batches.h"
#include "output/read/jfr/chunk.h"

namespace prof::jfr_in {

// `chunk` is loaded. Fails only for a format version that is too new; other faults become damage.
Status ReadEvents(Chunk& chunk, Stream& stream);

}  // namespace prof::jfr_in
