#include "binary/symbol_table.h"

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>

#include "binary/eh_frame.h"
#include "binary/machine_code.h"

namespace prof {
namespace {

uint16_t HashOf(const std::string& name) { return std::hash<std::string>()(name); }

// Prefers "write" to "__libc_write", then an exported name to a local one, then "free" to "cfree".
uint8_t ObscurityOf(const Elf64_Sym& symbol, const std::string& name) {
  const size_t underscores = std::min<size_t>(name.find_first_not_of('_'), 3);
  const size_t is_local = ELF64_ST_BIND(symbol.st_info) == STB_LOCAL ? 1 : 0;
  return underscores << 6 | is_local << 5 | std::min<size_t>(name.size(), 31);
}

AddressRange StringsOf(const ElfFile& file, const Elf64_Shdr& symbols) {
  const Elf64_Shdr* strings = file.LinkOf(symbols);
  return strings != nullptr ? file.Contents(*strings) : AddressRange{};
}

AddressRange Span(AddressRange a, AddressRange b) {
  if (a.end == 0 || b.end == 0) return a.end == 0 ? b : a;
  return {std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

}  // namespace

SymbolTable::SymbolTable(std::unique_ptr<ElfFile> file, std::unique_ptr<ElfFile> debug_file)
    : file_(std::move(file)), code_(file_->Code()) {
  const Elf64_Shdr* dynamic = file_->FindSectionOfType(SHT_DYNSYM);
  const Elf64_Shdr* full = file_->FindSectionOfType(SHT_SYMTAB);
  const Elf64_Shdr* debug = debug_file ? debug_file->FindSectionOfType(SHT_SYMTAB) : nullptr;
  if (debug != nullptr) debug_file_ = std::move(debug_file);
  if (debug != nullptr || full != nullptr) {
    const ElfFile& source = debug != nullptr ? *debug_file_ : *file_;
    names_ = StringsOf(source, debug != nullptr ? *debug : *full);
    AddSymbols(source, debug != nullptr ? *debug : *full, kNamed);
    source.ReleasePages();
  }
  if (dynamic != nullptr) {
    dynamic_names_ = StringsOf(*file_, *dynamic);
    // MiniDebugInfo leaves out what is exported.
    if (full == nullptr) AddSymbols(*file_, *dynamic, kExported);
    AddPltEntries(*dynamic);
  }
  AddNamelessFunctions();
  SortAndMerge();

  if (debug_file_) debug_file_->KeepOnly(names_);
  file_->KeepOnly(debug_file_ ? dynamic_names_ : Span(dynamic_names_, names_));
}

void SymbolTable::Add(AddressRange function, Entry entry) {
  if (!code_.Contains(function.begin) || function.end < function.begin ||
      function.end > code_.end || function.end - code_.begin > UINT32_MAX) {
    return;
  }
  entry.start = function.begin - code_.begin;
  entry.size = function.end - function.begin;
  entries_.push_back(entry);
}

void SymbolTable::AddSymbols(const ElfFile& file, const Elf64_Shdr& symbols, Kind kind) {
  const AddressRange names = NamesOf(kind);
  // Growing by doubling would leave as much again behind in the host's heap. There is room for each
  // function's unwind entry too.
  const AddressRange table = file.Contents(symbols);
  entries_.reserve(entries_.size() + 2 * (table.end - table.begin) / sizeof(Elf64_Sym));
  std::string name;
  file.ForEach<Elf64_Sym>(symbols, [&](const Elf64_Sym& symbol) {
    // Assembly often gives no type. An STT_GNU_IFUNC names the resolver, not the function.
    const int type = ELF64_ST_TYPE(symbol.st_info);
    const bool is_label =
        type == STT_NOTYPE && symbol.st_size == 0 && ELF64_ST_BIND(symbol.st_info) == STB_LOCAL;
    if ((type != STT_FUNC && type != STT_NOTYPE) || is_label || symbol.st_shndx == SHN_UNDEF ||
        !code_.Contains(symbol.st_value)) {
      return;
    }
    ReadString(names, names.begin + symbol.st_name, name);
    if (name.empty()) return;
    Add({symbol.st_value, symbol.st_value + symbol.st_size},
        {.name = symbol.st_name,
         .name_hash = HashOf(name),
         .kind = kind,
         .obscurity = ObscurityOf(symbol, name)});
  });
}

// An entry jumps through a GOT slot, and that slot's relocation names the function.
void SymbolTable::AddPltEntries(const Elf64_Shdr& dynamic_symbols) {
  std::map<uintptr_t, AddressRange> entry_by_slot;
  for (const char* section_name : {".plt", ".plt.sec", ".plt.got"}) {
    const Elf64_Shdr* plt = file_->FindSection(section_name);
    if (plt == nullptr) continue;
    const AddressRange code = file_->Contents(*plt);
    // Arm's entries have 24 bytes with landing pads, and follow a header of 32.
    const size_t size = plt->sh_entsize == 8 || plt->sh_entsize == 24 ? plt->sh_entsize : 16;
    for (size_t at = size == 24 ? 32 : 0; at + size <= code.end - code.begin; at += size) {
      const uintptr_t address = plt->sh_addr + at;
      if (const std::optional<uintptr_t> slot = PltSlot(code.begin + at, address)) {
        entry_by_slot[*slot] = {address, address + size};
      }
    }
  }

  const AddressRange symbols = file_->Contents(dynamic_symbols);
  std::string name;
  for (const char* section_name : {".rela.plt", ".rela.dyn"}) {
    const Elf64_Shdr* relocations = file_->FindSection(section_name);
    if (relocations == nullptr) continue;
    file_->ForEach<Elf64_Rela>(*relocations, [&](const Elf64_Rela& relocation) {
      const uintptr_t symbol = symbols.begin + ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym);
      if (symbol == symbols.begin || !symbols.Contains(symbol)) return;
      const auto entry = entry_by_slot.find(relocation.r_offset);
      if (entry == entry_by_slot.end()) return;
      const auto offset = SafeLoad<uint32_t>(symbol + offsetof(Elf64_Sym, st_name));
      ReadString(dynamic_names_, dynamic_names_.begin + offset, name);
      Add(entry->second, {.name = offset, .name_hash = HashOf(name), .kind = kPltEntry});
    });
  }
}

void SymbolTable::AddNamelessFunctions() {
  if (const Elf64_Shdr* eh_frame = file_->FindSection(".eh_frame")) {
    ForEachFunction(file_->Contents(*eh_frame), eh_frame->sh_addr,
                    [this](AddressRange function) { Add(function, {.kind = kNameless}); });
  }
  // Each is one function, which has neither a size nor unwind rules.
  for (const char* name : {".init", ".fini"}) {
    if (const Elf64_Shdr* section = file_->FindSection(name)) {
      Add({section->sh_addr, section->sh_addr + section->sh_size}, {.kind = kNameless});
    }
  }
}

// Leaves the best entry for each start. One without a size takes that of the next best.
void SymbolTable::SortAndMerge() {
  const auto rank = [](const Entry& entry) {
    return std::tuple(entry.start, std::max(entry.kind, kExported), entry.obscurity, entry.kind,
                      entry.name);
  };
  std::sort(entries_.begin(), entries_.end(),
            [&](const Entry& a, const Entry& b) { return rank(a) < rank(b); });
  size_t count = 0;
  uint32_t named_end = 0;
  for (const Entry& entry : entries_) {
    if (count > 0 && entries_[count - 1].start == entry.start) {
      if (entries_[count - 1].size == 0) entries_[count - 1].size = entry.size;
    } else if (entry.kind != kNameless || entry.start >= named_end) {
      entries_[count++] = entry;
    }
    if (entry.kind <= kExported) named_end = std::max(named_end, entry.start + entry.size);
  }
  entries_.resize(count);
  std::erase_if(entries_, [](const Entry& entry) { return entry.size == 0; });
  entries_.shrink_to_fit();
}

std::optional<Symbol> SymbolTable::Find(uintptr_t address) const {
  constexpr int kMaxNested = 16;  // Assembly may put symbols inside a function.
  if (!code_.Contains(address)) return std::nullopt;
  const uintptr_t offset = address - code_.begin;
  auto entry = std::partition_point(entries_.begin(), entries_.end(),
                                    [offset](const Entry& e) { return e.start <= offset; });
  for (int i = 0; i < kMaxNested && entry != entries_.begin(); ++i) {
    --entry;
    if (offset - entry->start >= entry->size) continue;
    Symbol symbol{.start = code_.begin + entry->start, .is_plt_entry = entry->kind == kPltEntry};
    if (entry->kind == kNameless) return symbol;
    const AddressRange names = NamesOf(entry->kind);
    ReadString(names, names.begin + entry->name, symbol.name);
    if (HashOf(symbol.name) != entry->name_hash) symbol.name.clear();
    // A .symtab spells out versions: "memcpy@@GLIBC_2.14".
    symbol.name.resize(std::min(symbol.name.find('@'), symbol.name.size()));
    return symbol;
  }
  return std::nullopt;
}

}  // namespace prof
