#include "output/files.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "base/text.h"
#include "output/trusted_path.h"

namespace prof {
namespace {

bool IsStream(const struct stat& status) {
  return S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode);
}

Status CreateMissing(const std::string& folder) {
  const auto create = [&] { return mkdir(folder.c_str(), 0755) == 0 || errno == EEXIST; };
  if (create()) return OkStatus();
  if (errno == ENOENT && FolderOf(folder) != folder) {
    if (Status parent = CreateMissing(FolderOf(folder)); !parent.ok()) return parent;
    if (create()) return OkStatus();
  }
  return FileError("create the folder", folder);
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
  const StatusOr<std::string> real = TrustedPath(folder, PathEnd::kFolder);
  if (!real.ok()) return real.status();
  struct stat status{};
  if (lstat(real->c_str(), &status) == 0 && S_ISDIR(status.st_mode)) return OkStatus();
  if (Status created = CreateMissing(*real); !created.ok()) return created;
  // A symlink may have got there first.
  return TrustedPath(folder, PathEnd::kFolder).status();
}

Status CheckWritableFolder(std::string folder) {
  if (const auto real = TrustedPath(folder, PathEnd::kFolder); !real.ok()) return real.status();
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
  if (!S_ISLNK(status.st_mode) && !IsStream(status)) return TargetKind::kUnusable;
  // A symlink is itself replaced, unless this user or root has pointed it at a stream. So is a FIFO
  // through which another user hopes to read the profile.
  const bool is_stream = stat(path.c_str(), &status) == 0 && IsStream(status);
  return is_stream && TrustedPath(path, PathEnd::kFile).ok() ? TargetKind::kStream
                                                             : TargetKind::kFile;
}

StatusOr<Descriptor> OpenToWrite(const std::string& path, bool append) {
  const StatusOr<std::string> real = TrustedPath(path, PathEnd::kFile);
  if (!real.ok()) return real.status();
  // Without O_NONBLOCK, a FIFO that nobody reads would hold this thread for good.
  constexpr int kFlags = O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  const bool is_descriptor = NamesDescriptor(*real);
  Descriptor file(open(real->c_str(), kFlags | (is_descriptor ? 0 : O_CREAT | O_NOFOLLOW), 0640));
  if (!file) return FileError("write", path);
  if (is_descriptor) return file;
  // Something may have been planted since the first look.
  if (const auto again = TrustedPath(*real, PathEnd::kFile); !again.ok()) return again.status();
  struct stat opened{};
  struct stat named{};
  if (fstat(file.get(), &opened) != 0 || lstat(real->c_str(), &named) != 0 ||
      opened.st_ino != named.st_ino || opened.st_dev != named.st_dev) {
    return Status(absl::StrCat(ToPrintable(path), " was replaced while it was being opened"),
                  EAGAIN);
  }
  if (!append && S_ISREG(opened.st_mode) && ftruncate(file.get(), 0) != 0) {
    return FileError("write", path);
  }
  return file;
}

Status UnusableTargetError(absl::string_view path) {
  return Failure(absl::StrCat("cannot write ", ToPrintable(path),
                              ": it is not a file, a FIFO or a character device"));
}

}  // namespace prof
