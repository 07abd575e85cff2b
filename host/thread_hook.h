// Tells a ThreadRegistry of each thread as it starts and ends, by hooking pthread_create.
// Context: never in a signal handler.
#pragma once

#include "base/status.h"
#include "host/thread_registry.h"

namespace prof {

// Once in a process, and again in a forked child that is adopted. `threads` must live for good.
Status HookThreadCreation(ThreadRegistry& threads);

}  // namespace prof
