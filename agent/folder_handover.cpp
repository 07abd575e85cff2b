#include "agent/folder_handover.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "output/file_pattern.h"
#include "output/files.h"
#include "output/user_folder.h"

namespace prof {
namespace {

// A process changes its group before its user.
bool MayWrite(uid_t user, const struct stat& folder) {
  if (folder.st_uid == user) return (folder.st_mode & S_IWUSR) != 0;
  return (folder.st_mode & (folder.st_gid == getegid() ? S_IWGRP : S_IWOTH)) != 0;
}

}  // namespace

void PrepareFolderForUser(const std::string& pattern, const Surroundings& surroundings,
                          uid_t user) {
  const StatusOr<FileName> name = ExpandPattern(pattern, surroundings, {.time_ns = EpochNanos()});
  if (!name.ok() || KindOfTarget(name->path) != TargetKind::kFile) return;
  const std::string folder = FolderOf(name->path);
  struct stat status{};
  if (!CreateFolders(folder).ok() || stat(folder.c_str(), &status) != 0 || MayWrite(user, status)) {
    return;
  }
  // Whoever else can write there could swap what we create for a folder that is not ours to give.
  if (status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) return;
  const std::string own = FolderForUser(folder, user);
  if (mkdir(own.c_str(), 0750) != 0) return;
  if (fchownat(AT_FDCWD, own.c_str(), user, getegid(), AT_SYMLINK_NOFOLLOW) != 0)
    rmdir(own.c_str());
}

}  // namespace prof
