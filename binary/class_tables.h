// Rewrites the tables that describe a method's code, for code whose instructions have moved.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "binary/class_code.h"
#include "binary/class_constructor.h"

namespace prof {

struct CodeMoves {
  // By instruction, and then for the end: where a jump to it now leads.
  std::vector<uint32_t> labels;
  // By entry of the exception table: its index now.
  std::vector<uint16_t> handlers;
};

// A handler for any exception, after the old code.
struct AddedHandler {
  uint32_t offset;
  ThisState state;
};

struct StackMapChange {
  const ClassFile& file;
  const ClassMethod& method;
  const MethodCode& code;
  const CodeMoves& moves;
  bool adds_long;                     // Each frame has one more variable, after all others.
  std::span<const ThisState> states;  // By instruction; the frames must agree with them.
  std::span<const AddedHandler> added_handlers;
};

// The body of a StackMapTable attribute. `old_body` is empty if there was none.
StatusOr<std::string> MoveStackMaps(absl::string_view old_body, const StackMapChange& change,
                                    ConstantWriter& constants);

// The body of a table of lines, variables or type annotations. Nothing for one that is malformed or
// of another kind, whose offsets would now be wrong; the JVM runs a method without any of these.
std::optional<std::string> MoveTable(const ClassAttribute& table, const MethodCode& code,
                                     const CodeMoves& moves);

}  // namespace prof
