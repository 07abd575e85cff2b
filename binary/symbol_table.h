// The functions of one ELF file, by address: from .symtab, .dynsym, the PLT and .eh_frame.
// It takes 16 bytes a function. Names stay in the mapped file, and are checked when they are read.
// Context: allocates; never in a signal handler. Needs the fault guard.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "binary/elf_file.h"

namespace prof {

struct Symbol {
  uintptr_t start = 0;
  std::string name;  // Empty if the function has none, or the file has changed since it was read.
  bool is_plt_entry = false;  // Then the name is that of the function that it leads to.
};

class SymbolTable {
 public:
  // `debug_file` may be null. Its .symtab is used if it has one.
  SymbolTable(std::unique_ptr<ElfFile> file, std::unique_ptr<ElfFile> debug_file);

  // The function that covers `address`. Addresses are the file's own.
  std::optional<Symbol> Find(uintptr_t address) const;

  size_t bytes() const {
    return sizeof *this + entries_.capacity() * sizeof(Entry) +
           (debug_file_ ? debug_file_->heap_bytes() : 0);
  }

 private:
  enum Kind : uint8_t { kNamed, kExported, kPltEntry, kNameless };  // The best source first.
  struct Entry {
    uint32_t start;  // From code_.begin.
    uint32_t size;
    uint32_t name;  // An offset into its kind's string table.
    uint16_t name_hash;
    Kind kind;
    uint8_t obscurity;  // Among aliases, the lowest is shown.
  };

  void AddSymbols(const ElfFile& file, const Elf64_Shdr& symbols, Kind kind);
  void AddPltEntries(const Elf64_Shdr& dynamic_symbols);
  void AddNamelessFunctions();
  void Add(AddressRange function, Entry entry);
  void SortAndMerge();
  AddressRange NamesOf(Kind kind) const { return kind == kNamed ? names_ : dynamic_names_; }

  std::unique_ptr<ElfFile> file_;
  std::unique_ptr<ElfFile> debug_file_;
  AddressRange code_;
  AddressRange names_;
  AddressRange dynamic_names_;
  std::vector<Entry> entries_;
};

}  // namespace prof
