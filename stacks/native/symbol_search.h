// Finds a function or a variable that the user has named, to put a breakpoint or a probe on it.
// Context: on a thread with private descriptors; never in a signal handler. Needs the fault guard.
#pragma once

#include <cstdint>
#include <string>

#include "base/status.h"
#include "host/modules.h"

namespace prof {

struct FoundSymbol {
  uintptr_t address = 0;  // If it is loaded.
  uint64_t size = 0;
  bool is_function = false;
  std::string path;
  uint64_t file_offset = 0;
};

// In the first module that has it. Both fail if the name is not unique there.
StatusOr<FoundSymbol> FindLoadedSymbol(const Modules& modules, const std::string& name);
StatusOr<FoundSymbol> FindSymbolInFile(const std::string& path, const std::string& name);

}  // namespace prof
