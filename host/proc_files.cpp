#include "host/proc_files.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

namespace prof {

std::optional<std::string> ReadThreadFile(pid_t tid, absl::string_view name) {
  return ReadProcFile(absl::StrCat("/proc/self/task/", tid, "/", name));
}

std::string ReadThreadStatus() { return ReadProcFile("/proc/thread-self/status").value_or(""); }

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
