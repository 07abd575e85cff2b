#include "cli/attach/other_process.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/proc_text.h"
#include "output/files.h"

namespace prof {
namespace {

constexpr absl::string_view kDeleted = " (deleted)";

}  // namespace

std::string ProcPath(pid_t pid, absl::string_view name) {
  return absl::StrCat("/proc/", pid, "/", name);
}

std::string ReadProc(pid_t pid, absl::string_view name) {
  return ReadProcFile(ProcPath(pid, name)).value_or("");
}

std::vector<std::string> ReadProcList(pid_t pid, absl::string_view name) {
  const std::string text = ReadProc(pid, name);
  if (text.empty()) return {};
  return absl::StrSplit(absl::StripSuffix(text, absl::string_view("\0", 1)), '\0');
}

std::string ProgramPathOf(pid_t pid) {
  std::array<char, PATH_MAX> path;
  const ssize_t size = readlink(ProcPath(pid, "exe").c_str(), path.data(), path.size());
  if (size <= 0) return {};
  return std::string(absl::StripSuffix(absl::string_view(path.data(), size), kDeleted));
}

bool IsSameFile(const std::string& one, const std::string& other) {
  struct stat first{};
  struct stat second{};
  return stat(one.c_str(), &first) == 0 && stat(other.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

std::vector<pid_t> ListIds(const std::string& folder) {
  std::vector<pid_t> ids;
  DIR* const entries = opendir(folder.c_str());
  if (entries == nullptr) return ids;
  while (const dirent* entry = readdir(entries)) {
    if (pid_t id = 0; absl::SimpleAtoi(entry->d_name, &id)) ids.push_back(id);
  }
  closedir(entries);
  std::sort(ids.begin(), ids.end());
  return ids;
}

std::vector<std::string> ThreadNamesOf(pid_t pid) {
  std::vector<std::string> names;
  for (const pid_t tid : ListIds(ProcPath(pid, "task"))) {
    const std::string line = ReadProc(pid, absl::StrCat("task/", tid, "/comm"));
    names.emplace_back(absl::StripSuffix(line, "\n"));
  }
  return names;
}

std::vector<MappedFile> MappedFilesOf(pid_t pid) {
  std::vector<MappedFile> files;
  const std::string maps = ReadProc(pid, "maps");
  for (const absl::string_view line : absl::StrSplit(maps, '\n')) {
    // BEGIN-END PERMISSIONS OFFSET DEVICE INODE PATH
    const std::vector<absl::string_view> fields = absl::StrSplit(line, absl::MaxSplits(' ', 5));
    if (fields.size() < 6) continue;
    absl::string_view path = absl::StripLeadingAsciiWhitespace(fields[5]);
    const std::pair<absl::string_view, absl::string_view> ends = absl::StrSplit(fields[0], '-');
    MappedFile file;
    if (!absl::StartsWith(path, "/") || !absl::SimpleHexAtoi(ends.first, &file.addresses.begin) ||
        !absl::SimpleHexAtoi(ends.second, &file.addresses.end) ||
        !absl::SimpleAtoi(fields[4], &file.inode)) {
      continue;
    }
    file.is_code = absl::StrContains(fields[1], 'x');
    file.is_deleted = absl::ConsumeSuffix(&path, kDeleted);
    file.path = std::string(path);
    files.push_back(std::move(file));
  }
  return files;
}

const MappedFile* FindCode(const std::vector<MappedFile>& files, absl::string_view prefix) {
  for (const MappedFile& file : files) {
    if (file.is_code && absl::StartsWith(BaseNameOf(file.path), prefix)) return &file;
  }
  return nullptr;
}

}  // namespace prof
