#include "base/proc_text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdint>

namespace prof {

std::optional<std::string> ReadProcFile(const std::string& path) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return std::nullopt;
  std::string text;
  std::array<char, 4096> chunk;
  ssize_t size = 0;
  while ((size = read(fd, chunk.data(), chunk.size())) > 0) text.append(chunk.data(), size);
  close(fd);
  if (size < 0) return std::nullopt;
  return text;
}

absl::string_view StatusField(absl::string_view status, absl::string_view key) {
  for (absl::string_view line : absl::StrSplit(status, '\n')) {
    if (absl::ConsumePrefix(&line, key) && absl::ConsumePrefix(&line, ":")) {
      return absl::StripAsciiWhitespace(line);
    }
  }
  return {};
}

bool HasStatusBit(absl::string_view status, absl::string_view key, int bit) {
  uint64_t mask = 0;
  return absl::SimpleHexAtoi(StatusField(status, key), &mask) && (mask >> bit & 1) != 0;
}

bool ShowsDebugger(absl::string_view status) {
  return !status.empty() && StatusField(status, "TracerPid") != "0";
}

}  // namespace prof
