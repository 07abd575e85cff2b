// Finds the factor by which most of a program changed, as it does with load, or when one function
// crowds out the others. Context: allocates; never in a signal handler.
#pragma once

#include <span>
#include <vector>

#include "output/diff/table.h"

namespace prof {

// What the comparison knows of a function.
struct Traits {
  bool is_runtime = false;
  bool is_glue = false;
  bool is_tier_entry = false;
  bool is_detail = false;       // Too low to name a cause: the kernel, a class, a bare offset.
  bool may_be_inlined = false;  // Native, and not known to be from the same build on both sides.
  BothSides<double> samples;    // That have it, of all events.
};

// The deepest of the program's own functions in a stack, or else the leaf.
FunctionId OwnerOf(const Table::Row& row, std::span<const Traits> traits);

struct CommonChange {
  double factor = 1;
  double log_variance = 0;  // Of the factor.
  // The total has held, so what one function gained the others have lost.
  bool is_zero_sum = false;
};

CommonChange FindCommonChange(const Table& table, std::span<const Traits> traits);

}  // namespace prof
