// Hooks the calls that change the process's user or groups.
// Context: never in a signal handler. Threads: any, once the process has started one.
//
// libc has every thread repeat such a call, and aborts unless all get the same result. But
// capabilities, and whether they outlast root, are a thread's own, and a host that believes it has
// one thread sets them only there. So our threads take on the caller's just before they repeat it.
#pragma once

#include <sys/types.h>

namespace prof {

// Whether the calling thread has any that are permitted.
bool HasAnyCapability() noexcept;

// Idempotent, and needed again once there is a second thread, since only then does glibc set its
// handler. Hooks nothing in a process without capabilities, whose threads cannot differ.
void KeepOwnThreadsInStep();

// Ends the thread, if any, that lowers our capabilities after the host's. For when all our others
// have ended, since new ones start with the rights of the host's thread.
void StopFollowingRights();

// Callbacks run on the caller's thread, and are forgotten in a forked child.
// This one runs before each such call.
void BeforeIdentityChanges(void (*callback)());
// This one runs before a call with which root becomes another user, really and effectively.
void BeforeLeavingRoot(void (*callback)(uid_t user) noexcept);

}  // namespace prof
