// Loads the library into a running native process, by ptrace and dlopen, as a debugger would.
// Context: waits; never in a signal handler. Signals are blocked while the target is touched.
#pragma once

#include <string>

#include "base/log.h"
#include "base/status.h"
#include "cli/attach/target.h"

namespace prof {

// Loads `library` unless a copy is there already, and has it carry out `options`. `library` is our
// own path: it is brought along if the target cannot load that very file. An error names the cause
// and the remedy.
Status AttachNative(const Target& target, const std::string& library, const std::string& options,
                    Log& log);

// Why AttachNative() would refuse, as far as can be told without touching the target.
Status CheckNativeAttach(const Target& target);

}  // namespace prof
