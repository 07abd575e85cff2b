#include "stacks/native/near_names.h"

#include <absl/strings/match.h>

#include <set>

#include "base/text.h"
#include "binary/demangle.h"
#include "stacks/native/module_files.h"

namespace prof {
namespace {

constexpr size_t kMostNearNames = 3;
constexpr size_t kMostCandidates = 20'000;

// Demangling is slow. One slip leaves half of the name's last part as it was.
void AddCandidates(const ElfFile& file, absl::string_view last_part, std::set<std::string>& names) {
  const absl::string_view front = last_part.substr(0, (last_part.size() + 1) / 2);
  const absl::string_view back = last_part.substr(last_part.size() / 2);
  std::string symbol;
  for (const uint32_t type : {SHT_DYNSYM, SHT_SYMTAB}) {
    const Elf64_Shdr* table = file.FindSectionOfType(type);
    const Elf64_Shdr* strings = table != nullptr ? file.LinkOf(*table) : nullptr;
    if (strings == nullptr) continue;
    const AddressRange text = file.Contents(*strings);
    file.ForEach<Elf64_Sym>(*table, [&](const Elf64_Sym& entry) {
      if (entry.st_shndx == SHN_UNDEF || ELF64_ST_TYPE(entry.st_info) != STT_FUNC ||
          names.size() >= kMostCandidates) {
        return;
      }
      ReadString(text, text.begin + entry.st_name, symbol);
      if (absl::StrContains(symbol, front) || absl::StrContains(symbol, back))
        names.insert(Demangle(symbol).name);
    });
  }
}

}  // namespace

std::vector<std::string> NearFunctionNames(const Modules& modules, const std::string& name) {
  const std::string plain = Demangle(name).name;
  const std::string last_part = plain.substr(plain.rfind(':') + 1);
  std::set<std::string> names;
  for (const std::shared_ptr<const Module>& module : modules.Loaded()) {
    const bool is_ours = module->code.Contains(reinterpret_cast<uintptr_t>(&NearFunctionNames));
    if (is_ours || !module->path.starts_with('/')) continue;
    const ModuleFiles files = OpenModuleFiles(*module);
    if (files.file != nullptr) AddCandidates(*files.file, last_part, names);
    if (files.debug_file != nullptr) AddCandidates(*files.debug_file, last_part, names);
  }
  if (names.contains(name)) return {};

  std::vector<std::string> near;
  std::vector<absl::string_view> others;
  for (const std::string& candidate : names) {
    if (near.size() < kMostNearNames && candidate.ends_with("::" + plain)) {
      near.push_back(ToPrintable(candidate));
    } else {
      others.emplace_back(candidate);
    }
  }
  while (near.size() < kMostNearNames) {
    const absl::string_view nearest = NearestWord(plain, others);
    if (nearest.empty()) break;
    near.push_back(ToPrintable(nearest));
    std::erase(others, nearest);
  }
  return near;
}

}  // namespace prof
