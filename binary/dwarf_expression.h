// Evaluates the DWARF expressions that unwind rules use.
// Context: safe in a signal handler, given the fault guard. Bounded in steps and in stack.
#pragma once

#include <cstdint>
#include <optional>

#include "base/address_range.h"
#include "base/registers.h"

namespace prof {

// `first` starts on the stack, if given. Nothing if the expression is malformed or needs a register
// that is not known.
std::optional<uintptr_t> EvaluateExpression(AddressRange expression, const Registers& registers,
                                            std::optional<uintptr_t> first) noexcept;

}  // namespace prof
