#include "cli/standard_terminal.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "base/text.h"

namespace prof {
namespace {

constexpr size_t kUsualWidth = 80;

size_t WidthOf(int descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0) return 0;
  return size.ws_col == 0 ? kUsualWidth : size.ws_col;
}

bool IsDumb() { return absl::NullSafeStringView(getenv("TERM")) == "dumb"; }

}  // namespace

StandardTerminal::StandardTerminal(FILE* out)
    : out_(out),
      width_(WidthOf(fileno(out))),
      message_width_(WidthOf(STDERR_FILENO)),
      has_colour_(width_ > 0 && !IsDumb() && absl::NullSafeStringView(getenv("NO_COLOR")).empty()) {
}

void StandardTerminal::Write(LogLevel level, absl::string_view message) {
  if (level == LogLevel::kDebug || (level == LogLevel::kInfo && message_width_ == 0)) return;
  ClearProgress();
  std::string text = level == LogLevel::kError  ? "prof: error: "
                     : level == LogLevel::kWarn ? "prof: warning: "
                                                : "";
  // Further lines are indented, so that no text within a message can pass for another message.
  absl::string_view indent;
  for (const absl::string_view line : absl::StrSplit(message, '\n', absl::SkipEmpty())) {
    absl::StrAppend(&text, std::exchange(indent, "  "), ToPrintable(line), "\n");
  }
  ToStderr(text);
}

void StandardTerminal::Out(absl::string_view bytes) {
  ClearProgress();
  if (!bytes.empty() && fwrite(bytes.data(), 1, bytes.size(), out_) < bytes.size()) error_ = errno;
}

void StandardTerminal::Progress(absl::string_view line) {
  if (message_width_ == 0 || IsDumb()) return;
  ToStderr(
      absl::StrCat("\r", ToValidUtf8(ToPrintable(line).substr(0, message_width_ - 1)), "\033[K"));
  shows_progress_ = true;
}

std::string StandardTerminal::Paint(Style style, absl::string_view text) const {
  // Red against blue, which colour-blind readers can tell apart.
  constexpr std::array kCodes = {"1", "2", "31", "34"};
  if (!has_colour_) return std::string(text);
  return absl::StrCat("\033[", kCodes[static_cast<size_t>(style)], "m", text, "\033[0m");
}

Status StandardTerminal::Finish() {
  ClearProgress();
  Flush();
  // A reader such as `head` has had enough. Where SIGPIPE is not ignored, it has ended us already.
  return ErrnoToStatus(error_ == EPIPE ? 0 : error_, "cannot write to stdout");
}

void StandardTerminal::Flush() {
  if (fflush(out_) != 0) error_ = errno;
}

void StandardTerminal::ToStderr(const std::string& text) {
  Flush();
  fputs(text.c_str(), stderr);
}

void StandardTerminal::ClearProgress() {
  if (std::exchange(shows_progress_, false)) ToStderr("\r\033[K");
}

}  // namespace prof
