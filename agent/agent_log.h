// Sends messages to the host's stderr or to the `log=` file; never to stdout.
// Context: any thread, but never a signal handler.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "agent/remote/outbox.h"
#include "base/log.h"

namespace prof {

class AgentLog final : public Log {
 public:
  AgentLog();
  // In a forked child, where stderr may already be something else.
  explicit AgentLog(const struct stat& stderr_at_load) : stderr_at_load_(stderr_at_load) {}
  const struct stat& stderr_at_load() const { return stderr_at_load_; }

  void SetLevel(LogLevel level);
  // An absolute path. If it cannot be written, messages go to stderr.
  void SetFile(std::string path);

  // Messages of every level go there instead, until it is closed. An earlier one that is still open
  // keeps them.
  void DivertTo(std::shared_ptr<Outbox> outbox);

  void Write(LogLevel level, absl::string_view message) override;
  // For the answer to a command: whole lines, with no prefix, at any level.
  void WriteReply(absl::string_view text);

  // A thread with private descriptors cannot reach stderr, so its messages wait for this call.
  void Flush();

  uint64_t warnings() const { return warnings_.load(); }
  uint64_t errors() const { return errors_.load(); }

 private:
  void WriteToStderr(absl::string_view text) const;

  struct stat stderr_at_load_{};
  std::atomic<uint64_t> warnings_{0};
  std::atomic<uint64_t> errors_{0};
  std::mutex mutex_;
  std::shared_ptr<Outbox> diversion_;
  LogLevel level_ = LogLevel::kInfo;
  std::string file_;
  std::string waiting_;
};

// Writes a small file from a thread with private descriptors. Returns 0 or an error.
int WriteTextFile(const std::string& path, absl::string_view text, bool append);

}  // namespace prof
