// Undoes the differences in native inlining between two builds.
// Context: allocates; never in a signal handler.
#pragma once

#include <span>

#include "output/diff/common_change.h"
#include "output/diff/table.h"

namespace prof {

// Takes a frame out of the stacks where only one side has it under that caller, and the other has
// its time in the caller or in its callees instead. `factor` is the common change.
void UndoInlining(Table& table, std::span<const Traits> traits, double factor);

}  // namespace prof
