// What every reader's fuzz target does with the batches: checks them against the contract in
// output/read/reader.h, adds them up, and writes them. Aborts on a fault. Not for signal handlers.
#pragma once

#include <absl/functional/function_ref.h>

#include "output/read/reader.h"

namespace prof {

void FuzzReader(absl::FunctionRef<Status(BatchSink, Log&)> read);

}  // namespace prof
