// A Terminal that keeps what it is given for a test to read. Not for signal handlers.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "cli/dispatch.h"
#include "cli/terminal.h"

namespace prof {

class CapturedTerminal final : public Terminal {
 public:
  // With a width of 0 it stands for a pipe.
  explicit CapturedTerminal(size_t width = 0) : width_(width) {}

  void Write(LogLevel level, absl::string_view message) override {
    (level >= LogLevel::kWarn ? err : info).append(message.data(), message.size()).push_back('\n');
  }
  void Out(absl::string_view bytes) override { out.append(bytes.data(), bytes.size()); }
  void Progress(absl::string_view /*line*/) override {}
  std::string Paint(Style /*style*/, absl::string_view text) const override {
    return std::string(text);
  }
  size_t width() const override { return width_; }

  std::string out;
  std::string err;   // Warnings and errors, one a line.
  std::string info;  // The messages that only a terminal would show.

 private:
  size_t width_;
};

struct CommandResult {
  int code = 0;
  std::string out;
  std::string err;
};

// Runs `prof WORDS...` within the test's own process.
inline CommandResult RunCommand(std::vector<std::string> words, size_t width = 0) {
  CapturedTerminal terminal(width);
  const ExitCode code = Dispatch(std::move(words), terminal);
  return {static_cast<int>(code), std::move(terminal.out), std::move(terminal.err)};
}

}  // namespace prof
