// Hooks the exec family, to run functions just before this process replaces its image, and so that
// a new program inherits the signals that the host ignores.
// Context: install outside signal handlers.
#pragma once

#include "base/status.h"
#include "host/signals.h"

namespace prof {

// `callback` runs on the thread that calls exec, perhaps in one of the host's signal handlers, and
// never in a child that has not been adopted (host/fork.h). The exec may still fail. Up to four
// distinct callbacks run, in the order of their first registration. Idempotent for each.
Status HookExec(void (*callback)() noexcept);

// The hooks alone, with those on posix_spawn, popen and system. Idempotent.
Status HookExecAndSpawn();

// What the hooks do before an exec. If that fails, pass the result to CoverIgnoredSignals.
SignalSet PrepareForExec() noexcept;

}  // namespace prof
