// Recognises the names that one part of a file pattern gives, in this run or in any other.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "output/settings.h"

namespace prof {

// %p, %t and %n stand for any pid, time and number. %e, %h and %{NAME} keep this process's values,
// since a file with others belongs to another program or machine.
class NameShape {
 public:
  // `part` has no slash, and has passed ResolveOutput.
  NameShape(absl::string_view part, const Surroundings& surroundings);

  // The only name that fits, if there is only one.
  std::optional<std::string> fixed_name() const;

  bool Fits(absl::string_view name) const { return FitsFrom(0, name); }
  // For a file's name, which may also have a pid from a clash of names and, if `by_event`, an
  // event. Returns what the files of its window have in common: the name without that event.
  std::optional<std::string> WindowOf(absl::string_view name, bool by_event) const;

 private:
  enum class Field : uint8_t { kNone, kPid, kSequence, kTime };
  struct Piece {
    std::string text;
    Field then = Field::kNone;  // Only the last piece has none.
  };

  bool FitsFrom(size_t piece, absl::string_view name) const;

  std::vector<Piece> pieces_;
};

}  // namespace prof
