// How text formats spell functions, frames and threads. Every result is printable and on one line.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <string>

#include "output/settings.h"
#include "profile/definitions.h"

namespace prof {

// "java/util/HashMap.put", "libc.so.6`malloc"; for a class, "java.lang.String" or "byte[]"
std::string SpellFunction(const Function& function, const TextStyle& style);

// What follows the function's name in a frame: "_[j]", "_[k]" or nothing.
absl::string_view FrameSuffix(FrameType type, const TextStyle& style);

// "[main tid=4242]"
std::string SpellThread(const Thread& thread);

}  // namespace prof
