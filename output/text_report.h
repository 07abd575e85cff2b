// A report for people: for each event, its largest stacks and its hottest functions.
// Context: allocates; never in a signal handler.
#pragma once

#include "output/byte_sink.h"
#include "output/settings.h"
#include "profile/profile.h"

namespace prof {

// Has the parts that `style.traces` and `style.flat` ask for, or 200 of each if neither does.
void WriteTextReport(const Profile& profile, const TextStyle& style, ByteSink sink);

}  // namespace prof
