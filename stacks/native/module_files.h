// Opens the files that describe a loaded module, making sure that they are of that very build.
// Context: on a thread with private descriptors; never in a signal handler. Needs the fault guard.
#pragma once

#include <memory>

#include "binary/elf_file.h"
#include "host/modules.h"

namespace prof {

// Either may be null.
struct ModuleFiles {
  std::unique_ptr<ElfFile> file;
  std::unique_ptr<ElfFile> debug_file;
};

ModuleFiles OpenModuleFiles(const Module& module);

}  // namespace prof
