// The help, made from the table of commands. Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <string>

#include "cli/command.h"

namespace prof {

extern const Command kHelpCommand;

// Null if there is none.
const Command* FindCommand(absl::string_view name);

std::string Overview();
std::string HelpFor(const Command& command);

}  // namespace prof
