// Runs a command as a shell would, and stands in for it: signals go on to it, and its end is ours.
// Context: forks, waits, and changes this process's signals; for one thread, and one use.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <string>
#include <vector>

#include "base/status.h"

namespace prof {

class Child {
 public:
  // From now on, signals that would end this process are held for the child.
  Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  // Drops those that came too late for it.
  ~Child();

  // Looks for the program in PATH. The error has exec's errno.
  Status Start(std::vector<std::string> words, std::vector<std::string> environment);
  // Until it ends.
  void Wait();
  // Whether all that it started has ended too, or does within `patience_ns`.
  bool AwaitDescendants(int64_t patience_ns);

  pid_t pid() const { return pid_; }
  bool was_interrupted() const { return was_interrupted_; }
  // What killed it, or 0.
  int fatal_signal() const;
  // As a shell gives it.
  int exit_status() const;
  // If a signal killed it, the same ends this process, so that a script that runs us stops too.
  void ShareItsFate() const;

 private:
  // False if no process is left to wait for.
  bool Reap();
  void PassOn(const siginfo_t& signal);

  sigset_t held_{};
  sigset_t original_mask_{};
  struct sigaction original_child_action_{};
  pid_t pid_ = 0;
  int wait_status_ = 0;
  bool has_ended_ = false;
  bool was_interrupted_ = false;
};

}  // namespace prof
