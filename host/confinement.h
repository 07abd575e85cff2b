// Notices the host shutting itself in: with Landlock, which /proc does not show, or with a seccomp
// filter that may kill it for what the profiler does. It sees only calls made through libc.
// Context: only the noexcept functions are safe in a signal handler. Threads: any.
#pragma once

namespace prof {

// Idempotent.
void WatchForLandlock();

// Whether a domain that does not hold for our threads has been entered since, in this process.
bool HostHasUsedLandlock() noexcept;

struct FatalFilter {
  const char* call;  // One of ours that it may kill for.
  bool binds_own_threads;
};

// `callback` runs on the host's thread, before the filter is set. A forked child keeps it.
void BeforeFatalFilter(void (*callback)(FatalFilter filter) noexcept);

// From now on, a filter that may kill for a network call is one that binds our threads.
void CountNetworkCallsAsOurs() noexcept;

// False once a thread of the host, here or before a fork, has a filter that may kill for starting a
// thread of ours or for that thread's work.
bool HostMayStartOwnThreads() noexcept;

}  // namespace prof
