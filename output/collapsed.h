// Collapsed stacks: one line for each, as "root;caller;leaf 42".
// Context: allocates; never in a signal handler.
#pragma once

#include <string>

#include "output/byte_sink.h"
#include "output/settings.h"
#include "profile/profile.h"

namespace prof {

void WriteCollapsed(const Profile& profile, const TextStyle& style, ByteSink sink);

// A Source that was read from collapsed stacks has engines of this name, and options that say
// whether the stacks had thread frames and annotations.
inline constexpr char kCollapsedEngine[] = "collapsed";
std::string CollapsedOptions(bool threads, bool annotate);
// `style`, with `threads` and `ann` on if they were in all that the profile was read from.
TextStyle WithSpellingOfInput(const Profile& profile, TextStyle style);

}  // namespace prof
