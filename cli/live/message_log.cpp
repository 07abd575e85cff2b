#include "cli/live/message_log.h"

#include <absl/strings/str_cat.h>
#include <fcntl.h>

#include <algorithm>

#include "base/text.h"

namespace prof {
namespace {

constexpr size_t kMostMessages = 1000;

const char* Prefix(LogLevel level) {
  if (level == LogLevel::kError) return "prof: error: ";
  return level == LogLevel::kWarn ? "prof: warning: " : "prof: ";
}

}  // namespace

Status MessageLog::Configure(std::optional<LogLevel> level, const std::string& file) {
  level_ = level.value_or(LogLevel::kInfo);
  if (file.empty()) return OkStatus();
  file_ =
      Descriptor(open(file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0640));
  return file_ ? OkStatus() : FileError("write", file);
}

void MessageLog::Write(LogLevel level, absl::string_view message) {
  has_errors_ |= level == LogLevel::kError;
  if (level < level_ || shown_.size() == kMostMessages || !shown_.emplace(message).second) return;
  if (file_) {
    const std::string line = absl::StrCat(Prefix(level), ToPrintable(message), "\n");
    if (write(file_.get(), line.data(), line.size()) >= 0) return;
  }
  terminal_.Write(std::max(level, LogLevel::kInfo), message);
}

}  // namespace prof
