// The commands that read stored profiles: `prof convert` and `prof top`.
// Context: allocates, and waits on the disk; never in a signal handler.
#pragma once

#include "cli/command.h"

namespace prof {

extern const Command kConvertCommand;
extern const Command kTopCommand;

}  // namespace prof
