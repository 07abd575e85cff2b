// How much of one event each function accounts for: by itself, and with what it calls.
// Context: allocates; never in a signal handler.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "output/settings.h"
#include "profile/profile.h"

namespace prof {

struct FunctionTotals {
  struct Amount {
    uint64_t count = 0;
    uint64_t weight = 0;  // 0 throughout if the input had no weights, as in collapsed stacks.
  };
  struct Row {
    std::string name;  // As a frame is spelled; printable.
    Amount self;       // Where it is the leaf.
    Amount total;      // Where it is anywhere in the stack, once however often it recurs.
  };

  // By self weight and count, then total, largest first; then by name.
  std::vector<Row> rows;
  Amount all;  // The sum of `self`, so with [dropped] and after filters.
};

// For `style.event`. A thread's root frame is not a function, and gets no row.
FunctionTotals TotalsByFunction(const Profile& profile, const TextStyle& style);

// "1.25 s" or "3.40 MB", by the kind's unit.
std::string ReadableWeight(EventKind kind, double weight);

}  // namespace prof
