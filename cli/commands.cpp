// The table of commands. A new one is a file of its own, and a row here.

#include "cli/command.h"
#include "cli/help.h"
#include "cli/jvm_commands.h"

namespace prof {

std::span<const Command* const> Commands() {
  static constexpr const Command* kCommands[] = {
      &kJcmdCommand,
      &kLoadCommand,
      &kHelpCommand,
  };
  return kCommands;
}

}  // namespace prof
