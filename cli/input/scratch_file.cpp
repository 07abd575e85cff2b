#include "cli/input/scratch_file.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <fcntl.h>

#include <array>
#include <climits>
#include <cstdlib>

namespace prof {

std::string TemporaryFolder() {
  const char* const folder = getenv("TMPDIR");
  return folder == nullptr || *folder == '\0' ? "/tmp" : AbsolutePath(folder);
}

StatusOr<Descriptor> CreateScratchFile(const std::string& folder) {
  for (const std::string& place : {folder, TemporaryFolder()}) {
    std::string path = absl::StrCat(place, "/.prof-XXXXXX");
    Descriptor file(mkostemp(path.data(), O_CLOEXEC));
    if (!file) continue;
    unlink(path.c_str());
    return file;
  }
  return FileError("create a temporary file in", TemporaryFolder());
}

std::string AbsolutePath(const std::string& path) {
  std::array<char, PATH_MAX> here;
  if (absl::StartsWith(path, "/") || getcwd(here.data(), here.size()) == nullptr) return path;
  return absl::StrCat(absl::StripSuffix(here.data(), "/"), "/", absl::StripPrefix(path, "./"));
}

}  // namespace prof
