// Hooks the calls that change the process's user or groups.
// Context: never in a signal handler. Threads: any, once the process has started one.
//
// glibc has every thread repeat such a call, and aborts unless all get the same result. But
// capabilities, and whether they outlast root, are a thread's own, and a host that believes it has
// one thread sets them only there. So our threads take on the caller's just before they repeat it.
#pragma once

namespace prof {

// Idempotent. Hooks nothing in a process without capabilities, whose threads cannot differ.
void KeepOwnThreadsInStep();

// `callback` runs before each such call, on the caller's thread, and never in a forked child.
void BeforeIdentityChanges(void (*callback)());

}  // namespace prof
