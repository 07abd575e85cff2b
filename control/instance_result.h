// What libprof_instance_v1 returns, besides 0 for success and 1 for any other failure. `prof` and
// the library may be of different releases, so a value never changes. Context: anywhere.
#pragma once

namespace prof {

// The library has the state of the process from which this one was forked, and did nothing.
inline constexpr int kInForkedChild = 2;

}  // namespace prof
