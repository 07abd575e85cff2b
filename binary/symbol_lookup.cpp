#include "binary/symbol_lookup.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "binary/demangle.h"

namespace prof {
namespace {

std::vector<SymbolMatch> Search(const ElfFile& file, uint32_t table_type, absl::string_view name) {
  constexpr uint16_t kOldVersion = 0x8000;
  const Elf64_Shdr* table = file.FindSectionOfType(table_type);
  const Elf64_Shdr* strings = table != nullptr ? file.LinkOf(*table) : nullptr;
  if (strings == nullptr) return {};
  const AddressRange names = file.Contents(*strings);
  const Elf64_Shdr* versions =
      table_type == SHT_DYNSYM ? file.FindSectionOfType(SHT_GNU_versym) : nullptr;
  const AddressRange version_of = versions != nullptr ? file.Contents(*versions) : AddressRange{};
  // Demangling is slow, and a mangled symbol has each part of the name in it.
  const absl::string_view last_part = name.substr(name.rfind(':') + 1);

  std::vector<SymbolMatch> matches;
  std::string symbol;
  uintptr_t version = version_of.begin - 2;
  file.ForEach<Elf64_Sym>(*table, [&](const Elf64_Sym& entry) {
    version += 2;
    const int type = ELF64_ST_TYPE(entry.st_info);
    if (entry.st_shndx == SHN_UNDEF ||
        (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_OBJECT) ||
        (version_of.Contains(version) && (SafeLoad<uint16_t>(version) & kOldVersion) != 0)) {
      return;
    }
    ReadString(names, names.begin + entry.st_name, symbol);
    const bool is_it =
        symbol == name || (absl::StrContains(symbol, last_part) &&
                           WithoutCloneSuffix(symbol) == symbol && Demangle(symbol).name == name);
    if (is_it && std::ranges::none_of(matches, [&](const SymbolMatch& known) {
          return known.entry.st_value == entry.st_value;
        })) {
      matches.push_back({symbol, entry});
    }
  });
  return matches;
}

}  // namespace

std::vector<SymbolMatch> LookUpSymbol(const ElfFile& file, absl::string_view name) {
  std::vector<SymbolMatch> exported = Search(file, SHT_DYNSYM, name);
  return exported.empty() ? Search(file, SHT_SYMTAB, name) : exported;
}

}  // namespace prof
