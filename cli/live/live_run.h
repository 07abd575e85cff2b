// One command on a running process: its options, its target, and each thing that it can do.
// Context: waits; never in a signal handler.
#pragma once

#include <string>

#include "cli/attach/target.h"
#include "cli/command.h"
#include "cli/live/message_log.h"
#include "cli/live/perf_lender.h"
#include "cli/live/replies.h"
#include "control/config.h"
#include "output/settings.h"

namespace prof {

class LiveRun {
 public:
  // `action` is the library's, or "collect".
  static ExitCode Run(absl::string_view action, const Arguments& arguments, Terminal& terminal);

 private:
  LiveRun(absl::string_view action, const Arguments& arguments, Terminal& terminal)
      : action_(action), arguments_(arguments), terminal_(terminal), log_(terminal) {}

  Status ReadOptions();
  ExitCode Act();
  ExitCode Collect();
  ExitCode Start();
  ExitCode Fetch();
  ExitCode Ask();

  // For --fdtransfer: adds the option by which the process finds the lender.
  Status Lend();
  // With the pattern in `file` expanded, and checked.
  StatusOr<OutputSettings> Destination();
  bool IsWrittenAlready(const OutputSettings& output, const std::string& agents_file) const;
  ExitCode Save(const OutputSettings& output, const Replies& replies);
  ExitCode Command(const std::string& options);
  StatusOr<Channel> Connect();
  ExitCode Conclude(const Status& status);

  const absl::string_view action_;
  const Arguments& arguments_;
  Terminal& terminal_;
  MessageLog log_;
  std::string options_;  // Without the action.
  Config config_;
  Target target_;
  PerfLender lender_;
};

}  // namespace prof
