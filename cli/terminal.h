// Where `prof` writes: results to stdout, messages and progress to stderr.
// Context: allocates; never in a signal handler. Threads: one at a time.
#pragma once

#include <absl/strings/string_view.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/log.h"

namespace prof {

enum class Style : uint8_t { kBold, kDim, kWorse, kBetter };

// As a Log it makes messages printable, and shows those below kWarn only on a terminal.
class Terminal : public Log {
 public:
  // Bytes as they are. Text from a profile or a process must have been through ToPrintable.
  virtual void Out(absl::string_view bytes) = 0;
  // One line that the next one, or any other output, replaces. Shown only on a terminal.
  virtual void Progress(absl::string_view line) = 0;
  // `text` with colour for Out, if that is a terminal and NO_COLOR is not set.
  virtual std::string Paint(Style style, absl::string_view text) const = 0;
  // Columns of stdout, or 0 if it is not a terminal.
  virtual size_t width() const = 0;

 protected:
  ~Terminal() = default;
};

}  // namespace prof
