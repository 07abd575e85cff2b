// A Log that keeps its messages for a test to read. Not for signal handlers.
#pragma once

#include <mutex>
#include <string>

#include "base/log.h"

namespace prof {

class CapturedLog final : public Log {
 public:
  void Write(LogLevel /*level*/, absl::string_view message) override {
    const std::lock_guard lock(mutex_);
    text_.append(message.data(), message.size()).push_back('\n');
  }
  // One message a line.
  std::string text() const {
    const std::lock_guard lock(mutex_);
    return text_;
  }

 private:
  mutable std::mutex mutex_;
  std::string text_;
};

}  // namespace prof
