// Runs a function just before this process replaces its image, by hooking the exec family.
// Context: install outside signal handlers.
#pragma once

#include "base/status.h"

namespace prof {

// `callback` runs on the thread that calls exec, perhaps in one of the host's signal handlers, and
// never in a forked child. The exec may still fail. Only the first call counts.
Status HookExec(void (*callback)() noexcept);

}  // namespace prof
