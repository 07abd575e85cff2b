// Finds the functions that a user may have meant by a name that no module has.
// Context: on a thread with private descriptors; never in a signal handler. Needs the fault guard.
#pragma once

#include <string>
#include <vector>

#include "host/modules.h"

namespace prof {

// At most three, printable. None if a function has just that name.
std::vector<std::string> NearFunctionNames(const Modules& modules, const std::string& name);

}  // namespace prof
