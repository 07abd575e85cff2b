// `prof push`: sends stored windows to a backend. Context: never in a signal handler.
#pragma once

#include "cli/command.h"

namespace prof {

extern const Command kPushCommand;

}  // namespace prof
