// The Terminal on stdout and stderr. Context: allocates; never in a signal handler.
#pragma once

#include <cstdio>

#include "base/status.h"
#include "cli/terminal.h"

namespace prof {

class StandardTerminal final : public Terminal {
 public:
  // Results go to `out`.
  explicit StandardTerminal(FILE* out = stdout);

  void Write(LogLevel level, absl::string_view message) override;
  void Out(absl::string_view bytes) override;
  void Progress(absl::string_view line) override;
  std::string Paint(Style style, absl::string_view text) const override;
  size_t width() const override { return width_; }

  // Fails if some output could not be written.
  Status Finish();

 private:
  void Flush();
  void ToStderr(const std::string& text);
  void ClearProgress();

  FILE* out_;
  size_t width_;
  size_t message_width_;
  bool has_colour_;
  bool shows_progress_ = false;
  int error_ = 0;  // From writing to `out_`.
};

}  // namespace prof
