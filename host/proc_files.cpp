#include "host/proc_files.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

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

std::optional<std::string> ReadThreadFile(pid_t tid, absl::string_view name) {
  return ReadProcFile(absl::StrCat("/proc/self/task/", tid, "/", name));
}

std::string ReadThreadStatus() { return ReadProcFile("/proc/thread-self/status").value_or(""); }

absl::string_view StatusField(absl::string_view status, absl::string_view key) {
  for (absl::string_view line : absl::StrSplit(status, '\n')) {
    if (absl::ConsumePrefix(&line, key) && absl::ConsumePrefix(&line, ":")) {
      return absl::StripAsciiWhitespace(line);
    }
  }
  return {};
}

std::vector<pid_t> ListThreads() {
  std::vector<pid_t> tids;
  DIR* const folder = opendir("/proc/self/task");
  if (folder == nullptr) return tids;
  while (const dirent* entry = readdir(folder)) {
    if (pid_t tid = 0; absl::SimpleAtoi(entry->d_name, &tid)) tids.push_back(tid);
  }
  closedir(folder);
  if (std::find(tids.begin(), tids.end(), getpid()) == tids.end()) tids.clear();
  return tids;
}

size_t CountThreads() {
  struct stat folder{};
  // Each thread is a subfolder, and so a link, beside "." and "..".
  return stat("/proc/self/task", &folder) == 0 && folder.st_nlink > 2 ? folder.st_nlink - 2 : 0;
}

}  // namespace prof
