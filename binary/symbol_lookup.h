// Finds functions and variables in an ELF file by name.
// Context: allocates; never in a signal handler. Needs the fault guard.
#pragma once

#include <absl/strings/string_view.h>

#include <string>
#include <vector>

#include "binary/elf_file.h"

namespace prof {

struct SymbolMatch {
  std::string symbol;
  Elf64_Sym entry;
};

// What `file` defines as `name`, which is a symbol or a demangled name; one match for each address.
// An exported symbol hides all others.
std::vector<SymbolMatch> LookUpSymbol(const ElfFile& file, absl::string_view name);

}  // namespace prof
