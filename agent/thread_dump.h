// What every thread is doing now, as text. It needs no recording, and disturbs none.
// Context: on a thread that may call the JVM; never in a signal handler. Needs the fault guard.
// One at a time.
#pragma once

#include <string>

#include "agent/host.h"
#include "control/config.h"

namespace prof {

std::string DumpThreads(Host& host, const Config& config, Log& log);

}  // namespace prof
