#include "cli/attach/library_reach.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <random>

#include "base/proc_text.h"
#include "cli/attach/guest_file.h"
#include "cli/attach/namespaces.h"

namespace prof {
namespace {

bool AllowsCode(const Descriptor& file) {
  struct statvfs mount{};
  return fstatvfs(file.get(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) == 0;
}

bool IsSafeFromOthers(const Target& target, const Descriptor& folder) {
  struct stat about{};
  if (fstat(folder.get(), &about) != 0 || !S_ISDIR(about.st_mode)) return false;
  const bool others_write = (about.st_mode & S_IWOTH) != 0 ||
                            ((about.st_mode & S_IWGRP) != 0 && about.st_gid != target.gid);
  return !others_write || (about.st_mode & S_ISVTX) != 0;
}

}  // namespace

const MappedFile* FindLoadedLibrary(const std::vector<MappedFile>& files) {
  for (const MappedFile& file : files) {
    if (file.is_code && absl::StrContains(BaseNameOf(file.path), kLibraryName)) return &file;
  }
  return nullptr;
}

bool SharesLibrary(const Target& target, const Descriptor& root, const std::string& library) {
  Descriptor file;
  AsUserOf(target, [&] {
    file = ReopenToRead(OpenUnder(root, library));
    return OkStatus();
  }).IgnoreError();
  struct stat theirs{};
  struct stat ours{};
  return fstat(file.get(), &theirs) == 0 && stat(library.c_str(), &ours) == 0 &&
         theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino && AllowsCode(file);
}

std::vector<std::string> FoldersForCopy(const Target& target, const Descriptor& root) {
  std::vector<std::string> folders;
  AsUserOf(target, [&] {
    for (const char* path : {"/tmp", "/var/tmp", "/dev/shm", "/run"}) {
      const Descriptor folder = OpenUnder(root, path);
      if (IsSafeFromOthers(target, folder) && AllowsCode(folder) &&
          faccessat(folder.get(), ".", W_OK, AT_EACCESS) == 0) {
        folders.emplace_back(path);
      }
    }
    return OkStatus();
  }).IgnoreError();
  return folders;
}

Status WithCopyOfLibrary(const Target& target, const Descriptor& root, const std::string& folder,
                         const std::string& library,
                         absl::FunctionRef<Status(const std::string& path)> use) {
  const std::optional<std::string> contents = ReadProcFile(library);
  if (!contents) return FileError("read", library);
  const std::string name = absl::StrCat(absl::Hex(std::random_device()()), "-", kLibraryName);
  const Descriptor opened = OpenUnder(root, folder);
  GuestFile copy(target, opened, name);
  if (const Status status = copy.Create(*contents); !status.ok()) {
    return Status(absl::StrCat("in the target's ", folder, ", ", status.message()), ELIBACC);
  }
  return use(absl::StrCat(folder, "/", name));
}

}  // namespace prof
