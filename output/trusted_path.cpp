#include "output/trusted_path.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <utility>

#include "base/text.h"
#include "output/files.h"

namespace prof {
namespace {

constexpr int kMaxSymlinks = 40;

bool IsShared(const struct stat& folder) { return (folder.st_mode & (S_IWGRP | S_IWOTH)) != 0; }

Status Refuse(absl::string_view path, absl::string_view what) {
  return Status(absl::StrCat("will not write through ", ToPrintable(path), ": it is ", what),
                EACCES);
}

// Takes the first part off `rest`, and the slashes after it.
std::string TakePart(std::string& rest) {
  const size_t end = std::min(rest.find('/'), rest.size());
  std::string part = rest.substr(0, end);
  rest.erase(0, rest.find_first_not_of('/', end));
  return part;
}

}  // namespace

bool NamesDescriptor(absl::string_view path) {
  return absl::StartsWith(path, "/dev/std") || absl::StartsWith(path, "/dev/fd/") ||
         absl::StartsWith(path, "/proc/");
}

StatusOr<std::string> TrustedPath(absl::string_view path, PathEnd end) {
  if (!absl::StartsWith(path, "/")) {
    std::string here(PATH_MAX, '\0');
    if (getcwd(here.data(), here.size()) == nullptr) return FileError("find", path);
    here.resize(here.find('\0'));
    return TrustedPath(absl::StrCat(here, "/", path), end);
  }
  const uid_t user = geteuid();
  std::string done = "/";
  std::string rest(path);
  struct stat folder{};
  bool is_below_planted = false;
  for (int symlinks = 0; !rest.empty();) {
    const std::string part = TakePart(rest);
    if (part.empty() || part == "." || part == "..") {
      if (part != ".") done = part.empty() ? "/" : FolderOf(done);
      stat(done.c_str(), &folder);
      continue;
    }
    const std::string next = absl::StrCat(absl::StripSuffix(done, "/"), "/", part);
    std::string whole = rest.empty() ? next : absl::StrCat(next, "/", rest);
    struct stat entry{};
    // Whoever goes on to use the path meets the same error, and can say more about it.
    if (NamesDescriptor(next) || lstat(next.c_str(), &entry) != 0) return whole;

    const bool is_foreign = entry.st_uid != 0 && entry.st_uid != user;
    const bool is_planted =
        is_foreign && (is_below_planted || (IsShared(folder) && entry.st_uid != folder.st_uid));
    const bool is_file = end == PathEnd::kFile && rest.empty();
    if (S_ISLNK(entry.st_mode)) {
      // A folder's owner may arrange it with symlinks, but not choose a file for us to write to.
      if (is_planted || (is_file && is_foreign)) return Refuse(next, "another user's symlink");
      std::string target(PATH_MAX, '\0');
      const ssize_t size = readlink(next.c_str(), target.data(), target.size());
      if (size <= 0 || ++symlinks > kMaxSymlinks) {
        return ErrnoToStatus(size < 0 ? errno : ELOOP,
                             absl::StrCat("cannot follow ", ToPrintable(next)));
      }
      target.resize(size);
      if (!rest.empty()) absl::StrAppend(&target, "/", rest);
      rest = std::move(target);
      continue;
    }
    if (is_file && is_planted) return Refuse(next, "another user's file in a shared folder");
    if (is_file && S_ISREG(entry.st_mode) && entry.st_nlink > 1 &&
        (is_below_planted || IsShared(folder))) {
      return Refuse(next, "a hard link in a shared folder");
    }
    is_below_planted = is_below_planted || is_planted;
    done = next;
    folder = entry;
  }
  return done;
}

}  // namespace prof
