// Finds the symbols that were stripped from a file, where debuggers look for them.
// Context: allocates and opens files; never in a signal handler. Needs the fault guard.
#pragma once

#include <memory>
#include <string>

#include "binary/elf_file.h"

namespace prof {

inline constexpr char kDebugFolder[] = "/usr/lib/debug";

// Each gives null unless it finds a file that belongs to the original.

std::unique_ptr<ElfFile> OpenDebugFileById(const std::string& build_id,
                                           const std::string& root = kDebugFolder);

// By build id, then by .gnu_debuglink: beside `path`, in .debug/ there, and in the same folder
// under `root`. Failing those, the symbols that the file itself holds compressed (MiniDebugInfo).
std::unique_ptr<ElfFile> OpenDebugFile(const ElfFile& file, const std::string& path,
                                       const std::string& root = kDebugFolder);

}  // namespace prof
