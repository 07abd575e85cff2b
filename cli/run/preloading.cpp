#include "cli/run/preloading.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <cstdlib>
#include <cstring>

#include "output/files.h"

namespace prof {
namespace {

std::string FindInPath(const std::string& program) {
  if (absl::StrContains(program, '/')) return program;
  const char* const folders = getenv("PATH");
  for (const absl::string_view folder :
       absl::StrSplit(folders != nullptr ? folders : "/bin:/usr/bin", ':')) {
    std::string path = absl::StrCat(folder.empty() ? "." : folder, "/", program);
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return "";
}

template <typename T>
bool ReadAt(const Descriptor& file, uint64_t offset, T& item) {
  return pread(file.get(), &item, sizeof item, static_cast<off_t>(offset)) == sizeof item;
}

bool NamesLoader(const Descriptor& file, const Elf64_Ehdr& header) {
  Elf64_Phdr segment{};
  for (size_t i = 0; i < header.e_phnum; ++i) {
    if (!ReadAt(file, header.e_phoff + i * sizeof segment, segment)) break;
    if (segment.p_type == PT_INTERP) return true;
  }
  return false;
}

}  // namespace

std::vector<std::string> PreloadingEnvironment(const std::string& library,
                                               const std::string& options) {
  std::vector<std::string> environment;
  std::string preloads = library;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    absl::string_view variable = *entry;
    if (absl::ConsumePrefix(&variable, "LD_PRELOAD=")) {
      // Sanitizers insist on being first.
      if (!variable.empty()) preloads = absl::StrCat(variable, ":", library);
    } else if (!absl::StartsWith(variable, "PROF_OPTIONS=")) {
      environment.emplace_back(variable);
    }
  }
  environment.push_back("LD_PRELOAD=" + preloads);
  environment.push_back("PROF_OPTIONS=" + options);
  return environment;
}

std::string ObstacleToPreloading(const std::string& program) {
  const std::string path = FindInPath(program);
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  Elf64_Ehdr header{};
  // A script's setuid bit means nothing, but a program that we may not read is no script.
  if (file && (!ReadAt(file, 0, header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)) return "";

  if ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) return "is setuid";
  if ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()) return "is setgid";
  if (getuid() != 0 && getxattr(path.c_str(), "security.capability", nullptr, 0) > 0) {
    return "has file capabilities";
  }
  if (!file) return "";
  if (header.e_ident[EI_CLASS] != ELFCLASS64) return "is a 32-bit program";
  return NamesLoader(file, header) ? "" : "is statically linked";
}

}  // namespace prof
