// A mapped ELF file, which may be corrupt, or be truncated or rewritten while it is in use.
// Context: allocates; never in a signal handler. Needs the fault guard. Holds no descriptor.
#pragma once

#include <absl/strings/string_view.h>
#include <elf.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/address_range.h"
#include "base/safe_memory.h"

namespace prof {

class ElfFile {
 public:
  // The most that is copied or unpacked from one section.
  static constexpr size_t kMaxSectionBytes = 32 << 20;

  // Null unless it is a regular file that holds ELF for this processor.
  static std::unique_ptr<ElfFile> Open(const std::string& path);
  // For a file that is in memory whole, as the vDSO is.
  static std::unique_ptr<ElfFile> InMemory(uintptr_t address);
  static std::unique_ptr<ElfFile> FromBytes(std::string bytes);

  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  // Hex; empty if it has none.
  std::string BuildId() const;
  // The span of the executable segments, in the file's own addresses.
  AddressRange Code() const;
  // Where in the file one of its own addresses is loaded from; 0 if nowhere.
  uint64_t OffsetOf(uintptr_t address) const;
  AddressRange bytes() const { return bytes_; }
  size_t heap_bytes() const { return copy_.size(); }

  const std::vector<Elf64_Shdr>& sections() const { return sections_; }
  // Null if there is none.
  const Elf64_Shdr* FindSection(absl::string_view name) const;
  const Elf64_Shdr* FindSectionOfType(uint32_t type) const;
  const Elf64_Shdr* LinkOf(const Elf64_Shdr& section) const;

  // Where a section's bytes are mapped, for safe reads. Empty if they are not all in the file.
  AddressRange Contents(const Elf64_Shdr& section) const;

  // A copy, unpacked if zlib compressed it. Empty if it is missing, damaged or too large.
  std::string ReadSection(absl::string_view name) const;

  // Calls `visit` with each whole T in a section.
  template <typename T, typename Visitor>
  void ForEach(const Elf64_Shdr& section, Visitor visit) const {
    const AddressRange contents = Contents(section);
    T item;
    for (uintptr_t at = contents.begin; at + sizeof item <= contents.end; at += sizeof item) {
      if (!SafeCopy(&item, at, sizeof item)) return;
      visit(item);
    }
  }

  // Gives back the file's pages until they are read again.
  void ReleasePages() const;
  // Unmaps all but `kept`, and releases its pages.
  void KeepOnly(AddressRange kept);

 private:
  ElfFile(AddressRange bytes, bool is_owner) : bytes_(bytes), is_owner_(is_owner) {}

  bool ReadHeaders();
  AddressRange Range(uint64_t offset, uint64_t size) const;
  template <typename T>
  std::vector<T> ReadArray(uint64_t offset, uint16_t count) const;

  AddressRange bytes_;
  bool is_owner_;  // Of a mapping.
  std::string copy_;
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Shdr> sections_;
  uint16_t section_names_ = 0;
};

// Sets `text` to the string at `address` in `table`; to nothing if it cannot be read, or is longer
// than 16 KiB.
void ReadString(AddressRange table, uintptr_t address, std::string& text);

}  // namespace prof
