// How unlikely a difference is, if all that a function did was change by a given factor.
// Context: allocates; never in a signal handler.
#pragma once

#include <cstdint>
#include <span>

#include "output/diff/table.h"

namespace prof {

// The number of equal samples that would be as precise. One heavy sample among light ones is 1.
BothSides<double> EffectiveCounts(const Measure& measure);

// From the counts alone: the likelihood-ratio statistic, which is like a z-score squared.
double Deviance(const Table& table, const Measure& measure, double factor);

// From the variation between slices of time: a z-score squared. The table must have slices.
double SliceDeviance(const Table& table, std::span<const uint32_t> rows, double factor);

// The two-sided p-value for either.
double PValue(double deviance);

}  // namespace prof
