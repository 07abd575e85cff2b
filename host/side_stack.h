// Stacks of our own, on which handlers and hooks do their work, so that a thread or coroutine with
// little room left is not overrun. Context: all but MakeSideStacks is safe in a signal handler.
// Threads: any. When full: the work runs on the caller's stack.
#pragma once

#include <absl/functional/function_ref.h>
#include <ucontext.h>

namespace prof {

// Idempotent.
void MakeSideStacks() noexcept;

// For a handler that runs with all but SIGSEGV and SIGBUS blocked.
void RunHandlerAside(const ucontext_t& interrupted, absl::FunctionRef<void()> work) noexcept;

// For a hook. Gives the work that same mask, since none of the host's handlers expects our stack.
void RunHookAside(absl::FunctionRef<void()> work) noexcept;

}  // namespace prof
