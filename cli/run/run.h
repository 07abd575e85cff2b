// `prof run`: profiles a command from its start to its end.
// Context: forks and waits; never in a signal handler.
#pragma once

#include "cli/command.h"

namespace prof {

// Its exit code is the command's, and need not be one of ExitCode's.
extern const Command kRunCommand;

}  // namespace prof
