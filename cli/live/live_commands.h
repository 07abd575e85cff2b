// The commands that talk to the agent in a running process. Context: constants only.
#pragma once

#include "cli/command.h"

namespace prof {

extern const Command kCollectCommand;
extern const Command kStartCommand;
extern const Command kResumeCommand;
extern const Command kStopCommand;
extern const Command kDumpCommand;
extern const Command kStatusCommand;
extern const Command kMetricsCommand;
extern const Command kListCommand;
extern const Command kThreadsCommand;

}  // namespace prof
