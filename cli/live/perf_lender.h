// For --fdtransfer: a child process that lends perf events to the target. It takes one connection,
// from the target alone, and ends with that connection or with the target.
// Context: forks, so only while there is one thread; never in a signal handler.
#pragma once

#include <sys/types.h>

#include <string>

#include "base/status.h"
#include "cli/attach/target.h"
#include "control/config.h"

namespace prof {

class PerfLender {
 public:
  PerfLender() = default;
  PerfLender(const PerfLender&) = delete;
  PerfLender& operator=(const PerfLender&) = delete;
  // Ends the child, unless it was left.
  ~PerfLender();

  // Gives the value for the option `fdtransfer`. Unless it `may_stay`, the child dies with us.
  StatusOr<std::string> Start(const Target& target, const Config& config, bool may_stay);
  void Leave() { child_ = 0; }

 private:
  pid_t child_ = 0;
};

}  // namespace prof
