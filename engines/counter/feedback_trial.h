// Finds out whether an event would feed on our own signal, as a tracepoint on every system call
// does on the return from a handler. The host's threads would then never get on with their work.
// Context: on a thread of ours with private descriptors; never in a signal handler.
#pragma once

#include "base/perf_event.h"
#include "base/status.h"
#include "engines/perf_loan.h"

namespace prof {

// Fails with the error of opening the event. `loan` may be null.
StatusOr<bool> FeedsOnOwnSignal(PerfSampling sampling, PerfLoan* loan);

}  // namespace prof
