// Tells the agent of the calls with which a process splits, ends or moves, and in which our threads
// would otherwise make a difference.
// Context: never in a signal handler of ours, but the host may make these calls from its own.
#pragma once

#include <absl/functional/function_ref.h>

#include <optional>

namespace prof {

// Each is called on the host's thread, and not in a child that has not been adopted. errno is kept.
class ProcessObserver {
 public:
  // In the child, on its copy of the observer, once fork(), daemon() or forkpty() has done its
  // work.
  virtual void AfterFork() noexcept = 0;
  // These two must neither allocate nor wait for long. The exec may still fail.
  virtual void BeforeExec() noexcept = 0;
  virtual void BeforeImmediateExit() noexcept = 0;
  // The main thread is ending, and the process is not.
  virtual void OnMainThreadEnd() noexcept = 0;
  // unshare() or setns() was refused, as they are in a process with several threads. Runs `retry`
  // with none of ours left, if that can help.
  virtual void RetryAlone(absl::FunctionRef<void()> retry) noexcept = 0;

 protected:
  ~ProcessObserver() = default;
};

// `observer` must live for good. A forked child that is adopted calls this again.
void ObserveProcess(ProcessObserver& observer);

// The main thread's wait status, if every thread of the host has ended without libc's knowing: by
// the exit system call, or killed by a seccomp filter. Needs private descriptors.
std::optional<int> StatusIfHostIsGone();
// As the kernel would have, but for our threads.
[[noreturn]] void EndProcessAs(int status);

// Whether malloc is one that is known to work in the child of a process with several threads.
bool MallocSurvivesFork();

}  // namespace prof
