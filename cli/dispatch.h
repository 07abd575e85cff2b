// Finds the command that a command line names, and runs it.
// Context: allocates; never in a signal handler.
#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

namespace prof {

// `words` are those after the program's name.
ExitCode Dispatch(std::vector<std::string> words, Terminal& terminal);

}  // namespace prof
