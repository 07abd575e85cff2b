// Loads the library into a running process. Context: waits; never in a signal handler.
#pragma once

#include <string>

#include "base/log.h"
#include "base/status.h"
#include "cli/attach/target.h"

namespace prof {

// The absolute path of libprof.so: `wanted` if that is not empty, or else the one beside `prof`.
StatusOr<std::string> FindLibrary(const std::string& wanted);

// Brings `library` within the target's reach, loads it unless a copy is there already, and has it
// carry out `options`, of at most 1000 bytes. An error names the cause and the remedy, and leaves
// the target as it was.
Status LoadAgent(const Target& target, const std::string& library, const std::string& options,
                 Log& log);

}  // namespace prof
