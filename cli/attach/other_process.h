// What /proc says about another process. Context: reads /proc; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>
#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/address_range.h"

namespace prof {

// "/proc/PID/NAME".
std::string ProcPath(pid_t pid, absl::string_view name);
// That file's text; empty if it cannot be read.
std::string ReadProc(pid_t pid, absl::string_view name);
// The strings in "cmdline" or "environ".
std::vector<std::string> ReadProcList(pid_t pid, absl::string_view name);
// The path of its program, as it sees it; empty if we may not know.
std::string ProgramPathOf(pid_t pid);

// Whether both paths lead to one file.
bool IsSameFile(const std::string& one, const std::string& other);

// The entries of a folder whose names are numbers, in order.
std::vector<pid_t> ListIds(const std::string& folder);
// The kernel keeps the first 15 bytes of each.
std::vector<std::string> ThreadNamesOf(pid_t pid);

struct MappedFile {
  AddressRange addresses;
  bool is_code = false;
  bool is_deleted = false;
  uint64_t inode = 0;
  std::string path;  // As the process sees it.
};

// One for each mapping of a file. Empty if we may not know.
std::vector<MappedFile> MappedFilesOf(pid_t pid);
// The first mapping of code from a file whose name starts with `prefix`, or null.
const MappedFile* FindCode(const std::vector<MappedFile>& files, absl::string_view prefix);

}  // namespace prof
