// Decides, from the names of its frames, whether include= and exclude= keep a stack.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <string>
#include <utility>
#include <vector>

namespace prof {

// A pattern is a whole name. A `*` at either end stands for any text; elsewhere it is a `*`.
bool MatchesPattern(absl::string_view pattern, absl::string_view name);

class StackFilter {
 public:
  // Which lists a name matches. A stack's marks are those of its frames together.
  struct Marks {
    bool included = false;
    bool excluded = false;

    Marks& operator|=(Marks other) {
      included |= other.included;
      excluded |= other.excluded;
      return *this;
    }
  };

  StackFilter(std::vector<std::string> include, std::vector<std::string> exclude)
      : include_(std::move(include)), exclude_(std::move(exclude)) {}

  Marks MarksOf(absl::string_view name) const;
  bool Keeps(Marks stack) const { return !stack.excluded && (stack.included || include_.empty()); }

 private:
  std::vector<std::string> include_;
  std::vector<std::string> exclude_;
};

}  // namespace prof
