// Finds the control socket of a process, loading the agent if need be, and makes sure whose it is.
// Context: waits; never in a signal handler.
#pragma once

#include <string>

#include "base/log.h"
#include "base/status.h"
#include "cli/attach/target.h"
#include "control/channel.h"

namespace prof {

// Whether the library is at work in the process: it listens, records, or holds what it recorded.
bool HasAgent(const Target& target);

// The agent has said hello, and waits for one request. `library` is as for FindLibrary.
StatusOr<Channel> ConnectToAgent(const Target& target, const std::string& library, Log& log);

}  // namespace prof
