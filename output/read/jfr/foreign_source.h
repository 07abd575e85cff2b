// What a chunk of the JDK's or of async-profiler's says of its process and its engines.
// Context: allocates, and waits on the disk; never in a signal handler.
#pragma once

#include "output/read/jfr/chunk.h"
#include "profile/batch.h"

namespace prof::jfr_in {

struct ForeignSource {
  Source source;
  bool is_async_profiler = false;
};

// `earlier` is the source of the chunk before, if any. It supplies what this one does not repeat.
ForeignSource ReadForeignSource(Chunk& chunk, const Source* earlier, Allowance& allowance);

}  // namespace prof::jfr_in
