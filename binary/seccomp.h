// Reads a seccomp filter's program, to tell whether it could kill for what the profiler does.
// Context: allocates; never in a signal handler.
#pragma once

#include <linux/filter.h>

#include <cstdint>
#include <span>

namespace prof {

// Whether some arguments make this filter end the process, or raise SIGSYS, for that system call.
bool MayKillFor(std::span<const sock_filter> filter, int number);
// The same, or fail the call.
bool MayDeny(std::span<const sock_filter> filter, int number);

// Each includes those before it.
enum class CallsOf : uint8_t {
  kHostThreads,  // Our handlers and hooks.
  kOwnThreads,   // With starting them.
  kAttach,       // The guest code and the loader.
};

// The name of one of those calls for which the filter may kill, or null. Many services forbid
// capset, which is needed only where there are capabilities to change.
const char* FirstFatalCall(std::span<const sock_filter> filter, CallsOf user,
                           bool has_capabilities);
// The same for the further calls of libcurl and the resolver, on a thread of ours.
const char* FirstFatalNetworkCall(std::span<const sock_filter> filter);

}  // namespace prof
