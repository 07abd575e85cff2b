// `prof completion`: a shell's completion, made from the table of commands.
// Context: allocates; never in a signal handler.
#pragma once

#include "cli/command.h"

namespace prof {

extern const Command kCompletionCommand;

}  // namespace prof
