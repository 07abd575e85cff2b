// Where messages for the user go. Context: any thread, but never a signal handler.
// A message is one line with no full stop; it names the cause and, where there is one, the remedy.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>

namespace prof {

enum class LogLevel : uint8_t { kDebug, kInfo, kWarn, kError, kNone };

class Log {
 public:
  virtual void Write(LogLevel level, absl::string_view message) = 0;

  void Debug(absl::string_view message) { Write(LogLevel::kDebug, message); }
  void Info(absl::string_view message) { Write(LogLevel::kInfo, message); }
  void Warn(absl::string_view message) { Write(LogLevel::kWarn, message); }
  void Error(absl::string_view message) { Write(LogLevel::kError, message); }

 protected:
  ~Log() = default;
};

}  // namespace prof
