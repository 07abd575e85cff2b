// Collapsed stacks: one line for each, as "root;caller;leaf 42".
// Context: allocates; never in a signal handler.
#pragma once

#include "output/byte_sink.h"
#include "output/settings.h"
#include "profile/profile.h"

namespace prof {

void WriteCollapsed(const Profile& profile, const TextStyle& style, ByteSink sink);

}  // namespace prof
