// The profiler's own cost in words. Context: allocates; never in a signal handler.
#pragma once

#include <string>

#include "profile/cost.h"

namespace prof {

// "0.31%"
std::string Percentage(double share);

// "0.31% (handlers 0.05%, ...)" and any lowered rates, or empty if it is not known.
std::string DescribeCost(const Cost& cost);

}  // namespace prof
