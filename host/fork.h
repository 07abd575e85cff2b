// What a forked child makes of our state. It has our memory, with locks and tables as the fork
// found them, but none of our threads or timers. So it abandons all that, and starts anew.
// Context: InOwnProcess is safe in a signal handler.
#pragma once

// Marks a constinit variable that is all zero bytes when nothing is running, and is made so again
// in a child of fork(). Every global lock, and every global pointer into a recording, needs it.
#define PROF_WIPED_AT_FORK [[gnu::section("prof_wiped_at_fork")]] constinit

namespace prof {

// Makes the calling process the one that our hooks and handlers serve.
void AdoptThisProcess() noexcept;
// From now on they serve none, and make no system call to find that out.
void DisownThisProcess() noexcept;

// False in a child that has not been adopted. After vfork, such a child shares our variables with
// its parent, and must not change them.
bool InOwnProcess() noexcept;

}  // namespace prof
