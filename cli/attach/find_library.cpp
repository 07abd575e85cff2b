#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "base/text.h"
#include "binary/elf_file.h"
#include "cli/attach/load_agent.h"
#include "cli/attach/other_process.h"
#include "output/files.h"

namespace prof {
namespace {

StatusOr<std::string> CheckLibrary(const std::string& path) {
  std::array<char, PATH_MAX> real;
  if (realpath(path.c_str(), real.data()) == nullptr || access(real.data(), R_OK) != 0) {
    return FileError("read", path);
  }
  if (ElfFile::Open(real.data()) == nullptr) {
    return Failure(absl::StrCat(ToPrintable(path), " is not a library for this processor"));
  }
  return std::string(real.data());
}

}  // namespace

StatusOr<std::string> FindLibrary(const std::string& wanted) {
  if (!wanted.empty()) return CheckLibrary(wanted);
  const std::string program = ProgramPathOf(getpid());
  if (program.empty()) return Failure("cannot find libprof.so, since /proc is not mounted");
  const std::string folder = FolderOf(program);
  for (const char* place : {"/", "/../lib/", "/../lib64/"}) {
    const std::string path = absl::StrCat(folder, place, "libprof.so");
    if (access(path.c_str(), F_OK) == 0) return CheckLibrary(path);
  }
  return Failure(
      absl::StrCat("libprof.so is neither in ", ToPrintable(folder),
                   " nor in ../lib from there; put it there, or name it with --libpath"));
}

}  // namespace prof
