// `prof diff`, and the two forms of its answer. Context: allocates; never in a signal handler.
#pragma once

#include <absl/time/time.h>

#include <cstddef>
#include <string>

#include "cli/command.h"
#include "output/diff/diff.h"

namespace prof {

extern const Command kDiffCommand;

// `limit` is the most findings to show for each event.
void PrintDiff(const Diff& diff, size_t limit, absl::TimeZone zone, Terminal& terminal);
// docs/diff.md describes the keys.
std::string DiffAsJson(const Diff& diff, size_t limit);

}  // namespace prof
