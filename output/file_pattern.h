// The patterns that file= takes: %p %t %n %n{MAX} %e %h %{ENV} %%.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <string>

#include "base/status.h"
#include "output/settings.h"

namespace prof {

// What differs from one file of a pattern to the next.
struct Occasion {
  int64_t time_ns = 0;
  bool shows_milliseconds = false;
  uint64_t sequence = 0;
};

struct FileName {
  std::string path;
  bool has_time = false;
  bool has_sequence = false;
};

// A value from the surroundings stays within one part of the path, and is cut at 100 bytes.
StatusOr<FileName> ExpandPattern(absl::string_view pattern, const Surroundings& surroundings,
                                 const Occasion& occasion);

// The pattern that expands to `text`.
std::string EscapePattern(absl::string_view text);

// Names one file after another from a pattern. Files of the same second get different times.
class FileSeries {
 public:
  StatusOr<FileName> Next(absl::string_view pattern, const Surroundings& surroundings,
                          int64_t time_ns);

 private:
  uint64_t sequence_ = 0;
  int64_t previous_second_ = -1;
};

}  // namespace prof
