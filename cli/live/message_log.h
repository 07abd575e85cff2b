// Where a live command's messages go, under --log and --loglevel. The agent checks the options that
// we have checked already, so each message is shown once. Context: never in a signal handler.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "base/log.h"
#include "base/status.h"
#include "cli/terminal.h"
#include "output/files.h"

namespace prof {

class MessageLog final : public Log {
 public:
  explicit MessageLog(Terminal& terminal) : terminal_(terminal) {}

  // An empty `file` is the terminal.
  Status Configure(std::optional<LogLevel> level, const std::string& file);
  void Write(LogLevel level, absl::string_view message) override;

  bool has_errors() const { return has_errors_; }

 private:
  Terminal& terminal_;
  LogLevel level_ = LogLevel::kInfo;
  Descriptor file_;
  std::set<std::string> shown_;
  bool has_errors_ = false;
};

}  // namespace prof
