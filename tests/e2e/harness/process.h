// Runs programs for a test. Commands and their output are echoed, so that a failed test's log shows
// what happened. Failures throw, which fails the test. Not for signal handlers.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tests/support/temp_folder.h"

namespace prof {

using Words = std::vector<std::string>;

Words operator+(Words left, const Words& right);

struct Outcome {
  pid_t pid = 0;
  int status = 0;  // The exit status, or 128 plus the signal that killed the process.
  std::string out;
  std::string err;

  // The number after "NAME=" in `out`.
  double Value(const std::string& name) const;
  // The lines of `err` that the library wrote.
  Words Messages() const;
};

// A running program, in the test's environment less anything that would load a profiler.
// It is killed when this object, or the test program, ends.
class Process {
 public:
  Process(const TempFolder& folder, const Words& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  std::string out() const;
  std::string err() const;

  void SendLine(const std::string& line) const;
  // Throws if the process ends, or a deadline passes, before the condition holds.
  void Await(const std::string& what, const std::function<bool()>& condition) const;
  void AwaitOutput(const std::string& text) const;
  // Closes its input and waits for it to end.
  Outcome Finish();

 private:
  bool HasEnded() const;
  Outcome Reap();

  pid_t pid_ = 0;
  int input_ = -1;
  int out_ = -1;
  int err_ = -1;
};

Outcome Run(const TempFolder& folder, const Words& command);

}  // namespace prof
