#include "agent/agent_log.h"

#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <utility>

#include "base/status.h"
#include "base/text.h"
#include "host/own_thread.h"
#include "output/files.h"

namespace prof {
namespace {

constexpr size_t kMaxWaitingBytes = size_t{1} << 20;

int WriteAll(int fd, absl::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(fd, text.data(), text.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) text.remove_prefix(written);
  }
  return 0;
}

Status WriteText(const std::string& path, absl::string_view text, bool append) {
  Status status("cannot start a thread", EAGAIN);
  WithPrivateDescriptors([&] {
    const StatusOr<Descriptor> file = OpenToWrite(path, append);
    status = file.ok() ? ErrnoToStatus(WriteAll(file->get(), text), "cannot write " + path)
                       : file.status();
  });
  return status;
}

const char* Prefix(LogLevel level) {
  if (level == LogLevel::kError) return "libprof: error: ";
  return level == LogLevel::kWarn ? "libprof: warning: " : "libprof: ";
}

}  // namespace

int WriteTextFile(const std::string& path, absl::string_view text, bool append) {
  return WriteText(path, text, append).error();
}

AgentLog::AgentLog() { fstat(STDERR_FILENO, &stderr_at_load_); }

void AgentLog::SetLevel(LogLevel level) {
  const std::lock_guard lock(mutex_);
  level_ = level;
}

void AgentLog::SetFile(std::string path) {
  const std::lock_guard lock(mutex_);
  file_ = std::move(path);
}

void AgentLog::DivertTo(std::shared_ptr<Outbox> outbox) {
  const std::lock_guard lock(mutex_);
  if (diversion_ == nullptr || diversion_->closed()) diversion_ = std::move(outbox);
}

void AgentLog::Write(LogLevel level, absl::string_view message) {
  if (level >= LogLevel::kWarn) ++(level == LogLevel::kWarn ? warnings_ : errors_);
  {
    const std::lock_guard lock(mutex_);
    if (diversion_ != nullptr && !diversion_->closed()) return diversion_->Write(level, message);
    if (level < level_) return;
  }
  WriteReply(absl::StrCat(Prefix(level), ToPrintable(message), "\n"));
}

void AgentLog::WriteReply(absl::string_view text) {
  {
    const std::lock_guard lock(mutex_);
    if (waiting_.size() < kMaxWaitingBytes) waiting_.append(text.data(), text.size());
  }
  if (!HasPrivateDescriptors()) Flush();
}

void AgentLog::Flush() {
  std::string text;
  std::string file;
  {
    const std::lock_guard lock(mutex_);
    if (waiting_.empty()) return;
    text = std::exchange(waiting_, {});
    file = file_;
  }
  if (!file.empty()) {
    const Status status = WriteText(file, text, /*append=*/true);
    if (status.ok()) return;
    text = absl::StrCat(Prefix(LogLevel::kWarn), "log=", ToPrintable(file), ": ",
                        ToPrintable(status.message()), "\n", text);
  }
  WriteToStderr(text);
}

void AgentLog::WriteToStderr(absl::string_view text) const {
  // A daemon may have closed it, and have one of its own files or sockets there now.
  struct stat now{};
  if (fstat(STDERR_FILENO, &now) != 0 || now.st_dev != stderr_at_load_.st_dev ||
      now.st_ino != stderr_at_load_.st_ino) {
    return;
  }
  // On our own threads, which block them, SIGPIPE and SIGXFSZ cannot hurt the host.
  const auto write_text = [&] { WriteAll(STDERR_FILENO, text); };
  OwnThread thread;
  if (OnOwnThread() || !thread.Start("prof-log", Descriptors::kShared, write_text).ok()) {
    write_text();
  }
}

}  // namespace prof
