// prof recover: finishes the windows of processes that ended suddenly.
// Context: allocates, and waits on the disk; never in a signal handler.
#pragma once

#include "cli/command.h"

namespace prof {

extern const Command kRecoverCommand;

}  // namespace prof
