#include "stacks/native/symbol_search.h"

#include <absl/strings/str_cat.h>

#include "base/text.h"
#include "binary/debug_files.h"
#include "binary/symbol_lookup.h"
#include "stacks/native/module_files.h"

namespace prof {
namespace {

std::vector<SymbolMatch> LookUp(const ModuleFiles& files, const std::string& name) {
  std::vector<SymbolMatch> matches = LookUpSymbol(*files.file, name);
  return matches.empty() && files.debug_file ? LookUpSymbol(*files.debug_file, name) : matches;
}

// `module` is null for a file that need not be loaded.
StatusOr<FoundSymbol> Choose(const std::vector<SymbolMatch>& matches, const ElfFile& file,
                             const std::string& path, const Module* module) {
  if (matches.size() > 1) {
    return Failure(absl::StrCat(Excerpt(path), " has ", matches.size(),
                                " of that name; give one symbol, such as ",
                                Excerpt(matches[0].symbol), " or ", Excerpt(matches[1].symbol)));
  }
  const Elf64_Sym& entry = matches.front().entry;
  const uintptr_t bias = module != nullptr ? module->bias : 0;
  uintptr_t address = bias + entry.st_value;
  if (ELF64_ST_TYPE(entry.st_info) == STT_GNU_IFUNC) {
    if (module == nullptr)
      return Failure("the loader picks one of several functions for that name; leave out the file");
    address = reinterpret_cast<uintptr_t (*)()>(address)();
  }
  return FoundSymbol{address, entry.st_size, ELF64_ST_TYPE(entry.st_info) != STT_OBJECT, path,
                     file.OffsetOf(address - bias)};
}

}  // namespace

StatusOr<FoundSymbol> FindLoadedSymbol(const Modules& modules, const std::string& name) {
  for (const std::shared_ptr<const Module>& module : modules.Loaded()) {
    // Ours has a C++ library of its own. The vDSO's functions are reached through libc's.
    const bool is_ours = !module->is_program &&
                         module->code.Contains(reinterpret_cast<uintptr_t>(&FindLoadedSymbol));
    if (is_ours || !module->path.starts_with('/')) continue;
    const ModuleFiles files = OpenModuleFiles(*module);
    if (files.file == nullptr) continue;
    const std::vector<SymbolMatch> matches = LookUp(files, name);
    if (!matches.empty()) return Choose(matches, *files.file, module->path, module.get());
  }
  return Failure(absl::StrCat("neither the program nor a library that is loaded now has a symbol ",
                              Excerpt(name)));
}

StatusOr<FoundSymbol> FindSymbolInFile(const std::string& path, const std::string& name) {
  ModuleFiles files{ElfFile::Open(path)};
  if (files.file == nullptr)
    return Failure(absl::StrCat(Excerpt(path), " cannot be read as a program or a library"));
  files.debug_file = OpenDebugFile(*files.file, path);
  const std::vector<SymbolMatch> matches = LookUp(files, name);
  if (matches.empty())
    return Failure(absl::StrCat(Excerpt(path), " has no symbol ", Excerpt(name)));
  return Choose(matches, *files.file, path, nullptr);
}

}  // namespace prof
