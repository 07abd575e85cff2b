// Logs that stand in front of another, or of none. Context: never in a signal handler.
#pragma once

#include <absl/strings/str_cat.h>

#include <string>
#include <utility>

#include "base/log.h"

namespace prof {

class SilentLog final : public Log {
 public:
  void Write(LogLevel /*level*/, absl::string_view /*message*/) override {}
};

// Puts a name, as of a file, in front of each message.
class NamingLog final : public Log {
 public:
  NamingLog(std::string name, Log& log) : name_(std::move(name)), log_(log) {}
  void Write(LogLevel level, absl::string_view message) override {
    log_.Write(level, absl::StrCat(name_, ": ", message));
  }

 private:
  std::string name_;
  Log& log_;
};

}  // namespace prof
