// Records each of the garbage collector's stop-the-world pauses as an episode.
// Context: never in a signal handler. One at a time in a process.
#pragma once

#include "engines/sample_recorder.h"
#include "host/jvm.h"

namespace prof {

// The JVM may not be live, or even there, yet.
void WatchGcPauses(Jvm& jvm, SampleRecorder& recorder);
// On return nothing more is recorded. Does not call the JVM.
void IgnoreGcPauses();

}  // namespace prof
