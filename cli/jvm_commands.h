// `prof jcmd` and `prof load`, which pass a request to a JVM without loading our library.
// Context: waits; never in a signal handler.
#pragma once

#include "cli/command.h"

namespace prof {

extern const Command kJcmdCommand;
extern const Command kLoadCommand;

}  // namespace prof
