// Sends messages to the host's stderr or to the `log=` file; never to stdout.
// Context: any thread, but never a signal handler.
#pragma once

#include <sys/stat.h>

#include <mutex>
#include <string>

#include "base/log.h"

namespace prof {

class AgentLog final : public Log {
 public:
  AgentLog();

  void SetLevel(LogLevel level);
  // An absolute path. If it cannot be written, messages go to stderr.
  void SetFile(std::string path);

  void Write(LogLevel level, absl::string_view message) override;
  // For the answer to a command: whole lines, with no prefix, at any level.
  void WriteReply(absl::string_view text);

  // A thread with private descriptors cannot reach stderr, so its messages wait for this call.
  void Flush();

 private:
  void WriteToStderr(absl::string_view text) const;

  struct stat stderr_at_load_{};
  std::mutex mutex_;
  LogLevel level_ = LogLevel::kInfo;
  std::string file_;
  std::string waiting_;
};

// Writes a small file from a thread with private descriptors. Returns 0 or an error.
int WriteTextFile(const std::string& path, absl::string_view text, bool append);

}  // namespace prof
