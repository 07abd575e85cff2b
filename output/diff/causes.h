// Finds the functions that explain how one event changed, one for each cause.
// Context: allocates; never in a signal handler.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "output/diff/common_change.h"
#include "output/diff/table.h"

namespace prof {

// The chance of any false finding for one event.
inline constexpr double kFalseAlarmRate = 0.01;
// A function must change by more than this part of itself.
inline constexpr double kMargin = 0.05;

// What is no function's doing.
struct Circumstances {
  CommonChange common;
  // How much more of the CPU time that they asked for the threads got after than before.
  double cpu_supply = 1;
};

struct Cause {
  FunctionId function = 0;
  bool is_own = false;
  Measure measure;
  double p_value = 1;
  std::vector<FunctionId> callers;
  std::optional<FunctionId> mostly_in;
  std::optional<FunctionId> new_or_gone;
};

struct Causes {
  std::vector<Cause> causes;
  std::vector<uint32_t> other_rows;  // Idle ones apart.
  std::optional<FunctionId> unsteady;
};

Causes FindCauses(const Table& table, std::span<const Traits> traits,
                  const Circumstances& circumstances);

}  // namespace prof
