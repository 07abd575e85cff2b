#include "output/files.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "base/text.h"

namespace prof {
namespace {

// These are symlinks to whatever the descriptor has open, which may well be a regular file.
bool NamesDescriptor(absl::string_view path) {
  return absl::StartsWith(path, "/dev/std") || absl::StartsWith(path, "/dev/fd/") ||
         absl::StartsWith(path, "/proc/");
}

bool IsStream(const struct stat& status) {
  return S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode);
}

}  // namespace

Status FileError(absl::string_view action, absl::string_view path) {
  const int error = errno;
  return ErrnoToStatus(error, absl::StrCat("cannot ", action, " ", ToPrintable(path)));
}

std::string FolderOf(absl::string_view path) {
  return std::string(path.substr(0, std::max<size_t>(path.rfind('/'), 1)));
}

absl::string_view BaseNameOf(absl::string_view path) { return path.substr(path.rfind('/') + 1); }

size_t SuffixAt(absl::string_view path) {
  constexpr absl::string_view kDouble = ".pb.gz";
  const size_t dot =
      absl::EndsWithIgnoreCase(path, kDouble) ? path.size() - kDouble.size() : path.rfind('.');
  return dot != path.npos && dot > path.rfind('/') + 1 ? dot : path.size();
}

Status CreateFolders(const std::string& folder) {
  const auto create = [&] { return mkdir(folder.c_str(), 0755) == 0 || errno == EEXIST; };
  if (create()) return OkStatus();
  if (errno == ENOENT && FolderOf(folder) != folder) {
    if (Status parent = CreateFolders(FolderOf(folder)); !parent.ok()) return parent;
    if (create()) return OkStatus();
  }
  return FileError("create the folder", folder);
}

Status CheckWritableFolder(std::string folder) {
  struct stat status{};
  while (stat(folder.c_str(), &status) != 0) {
    if (errno != ENOENT || FolderOf(folder) == folder) return FileError("write in", folder);
    folder = FolderOf(folder);
  }
  if (!S_ISDIR(status.st_mode)) {
    errno = ENOTDIR;
    return FileError("write in", folder);
  }
  // Not faccessat with AT_EACCESS, whose system call is newer than many seccomp filters.
  if (access(folder.c_str(), W_OK | X_OK) != 0) return FileError("write in", folder);
  return OkStatus();
}

Descriptor OpenToInspect(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

bool IsLocked(const Descriptor& file) {
  if (flock(file.get(), LOCK_SH | LOCK_NB) != 0) return errno == EWOULDBLOCK;
  flock(file.get(), LOCK_UN);
  return false;
}

TargetKind KindOfTarget(const std::string& path) {
  struct stat status{};
  if (NamesDescriptor(path)) {
    const bool is_open = stat(path.c_str(), &status) == 0;
    if (is_open && (IsStream(status) || S_ISREG(status.st_mode))) return TargetKind::kStream;
    return TargetKind::kUnusable;
  }
  if (lstat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode)) return TargetKind::kFile;
  if (!S_ISLNK(status.st_mode)) {
    return IsStream(status) ? TargetKind::kStream : TargetKind::kUnusable;
  }
  // A symlink is itself replaced, unless this user or root has pointed it at a stream.
  const bool is_trusted = status.st_uid == 0 || status.st_uid == geteuid();
  const bool leads_to_stream = stat(path.c_str(), &status) == 0 && IsStream(status);
  return is_trusted && leads_to_stream ? TargetKind::kStream : TargetKind::kFile;
}

Status UnusableTargetError(absl::string_view path) {
  return Failure(absl::StrCat("cannot write ", ToPrintable(path),
                              ": it is not a file, a FIFO or a character device"));
}

}  // namespace prof
