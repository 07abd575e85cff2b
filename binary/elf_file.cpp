#include "binary/elf_file.h"

#include <absl/strings/escaping.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "binary/loaded_image.h"
#include "binary/machine_code.h"

namespace prof {

std::unique_ptr<ElfFile> ElfFile::Open(const std::string& path) {
  // Without O_NONBLOCK, a FIFO in the file's place would never open.
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (fd < 0) return nullptr;
  struct stat status{};
  const bool is_regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
  void* pages =
      is_regular ? mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
  close(fd);
  if (pages == MAP_FAILED) return nullptr;
  const auto begin = reinterpret_cast<uintptr_t>(pages);
  std::unique_ptr<ElfFile> file(new ElfFile({begin, begin + status.st_size}, true));
  return file->ReadHeaders() ? std::move(file) : nullptr;
}

std::unique_ptr<ElfFile> ElfFile::InMemory(uintptr_t address) {
  Elf64_Ehdr header;
  if (!SafeCopy(&header, address, sizeof header)) return nullptr;
  // The section headers come last.
  const uintptr_t end = address + header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
  if (end < address) return nullptr;
  std::unique_ptr<ElfFile> file(new ElfFile({address, end}, false));
  return file->ReadHeaders() ? std::move(file) : nullptr;
}

std::unique_ptr<ElfFile> ElfFile::FromBytes(std::string bytes) {
  std::unique_ptr<ElfFile> file(new ElfFile({}, false));
  file->copy_ = std::move(bytes);
  file->copy_.shrink_to_fit();
  const auto begin = reinterpret_cast<uintptr_t>(file->copy_.data());
  file->bytes_ = {begin, begin + file->copy_.size()};
  return file->ReadHeaders() ? std::move(file) : nullptr;
}

ElfFile::~ElfFile() { KeepOnly({}); }

AddressRange ElfFile::Range(uint64_t offset, uint64_t size) const {
  const uint64_t file_size = bytes_.end - bytes_.begin;
  if (offset > file_size || size > file_size - offset) return {};
  return {bytes_.begin + offset, bytes_.begin + offset + size};
}

template <typename T>
std::vector<T> ElfFile::ReadArray(uint64_t offset, uint16_t count) const {
  const AddressRange range = Range(offset, count * sizeof(T));
  std::vector<T> items((range.end - range.begin) / sizeof(T));
  if (!SafeCopy(items.data(), range.begin, items.size() * sizeof(T))) items.clear();
  return items;
}

bool ElfFile::ReadHeaders() {
  const std::vector<Elf64_Ehdr> headers = ReadArray<Elf64_Ehdr>(0, 1);
  if (headers.empty()) return false;
  const Elf64_Ehdr& header = headers.front();
  if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_machine != kElfMachine) {
    return false;
  }
  segments_ = ReadArray<Elf64_Phdr>(header.e_phoff, header.e_phnum);
  sections_ = ReadArray<Elf64_Shdr>(header.e_shoff, header.e_shnum);
  section_names_ = header.e_shstrndx;
  return true;
}

std::string ElfFile::BuildId() const {
  // By section, since the segments of a separate debug file describe the original.
  for (const Elf64_Shdr& section : sections_) {
    if (section.sh_type != SHT_NOTE) continue;
    const AddressRange id = FindBuildId(Contents(section), section.sh_addralign);
    std::string bytes(id.end - id.begin, '\0');
    if (!bytes.empty() && SafeCopy(bytes.data(), id.begin, bytes.size())) {
      return absl::BytesToHexString(bytes);
    }
  }
  return "";
}

AddressRange ElfFile::Code() const {
  AddressRange code;
  for (const Elf64_Phdr& segment : segments_) ExtendCode(0, segment, code);
  return code;
}

uint64_t ElfFile::OffsetOf(uintptr_t address) const {
  for (const Elf64_Phdr& segment : segments_) {
    const uint64_t within = address - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && within < segment.p_filesz) return segment.p_offset + within;
  }
  return 0;
}

const Elf64_Shdr* ElfFile::FindSection(absl::string_view name) const {
  if (section_names_ >= sections_.size()) return nullptr;
  const AddressRange names = Contents(sections_[section_names_]);
  std::string candidate;
  for (const Elf64_Shdr& section : sections_) {
    ReadString(names, names.begin + section.sh_name, candidate);
    if (candidate == name) return &section;
  }
  return nullptr;
}

const Elf64_Shdr* ElfFile::FindSectionOfType(uint32_t type) const {
  for (const Elf64_Shdr& section : sections_) {
    if (section.sh_type == type) return &section;
  }
  return nullptr;
}

const Elf64_Shdr* ElfFile::LinkOf(const Elf64_Shdr& section) const {
  return section.sh_link < sections_.size() ? &sections_[section.sh_link] : nullptr;
}

AddressRange ElfFile::Contents(const Elf64_Shdr& section) const {
  if (section.sh_type == SHT_NOBITS) return {};
  return Range(section.sh_offset, section.sh_size);
}

std::string ElfFile::ReadSection(absl::string_view name) const {
  const Elf64_Shdr* section = FindSection(name);
  if (section == nullptr || section->sh_size > kMaxSectionBytes) return "";
  const AddressRange contents = Contents(*section);
  std::string stored(contents.end - contents.begin, '\0');
  if (!SafeCopy(stored.data(), contents.begin, stored.size())) return "";
  if ((section->sh_flags & SHF_COMPRESSED) == 0) return stored;

  Elf64_Chdr header;
  if (stored.size() < sizeof header) return "";
  memcpy(&header, stored.data(), sizeof header);
  if (header.ch_type != ELFCOMPRESS_ZLIB || header.ch_size > kMaxSectionBytes) return "";
  std::string unpacked(header.ch_size, '\0');
  uLongf size = unpacked.size();
  const int result = uncompress(reinterpret_cast<Bytef*>(unpacked.data()), &size,
                                reinterpret_cast<const Bytef*>(stored.data()) + sizeof header,
                                stored.size() - sizeof header);
  unpacked.resize(result == Z_OK ? size : 0);
  return unpacked;
}

void ElfFile::KeepOnly(AddressRange kept) {
  segments_ = std::vector<Elf64_Phdr>();
  sections_ = std::vector<Elf64_Shdr>();
  if (!is_owner_) return;
  const auto page_mask = static_cast<uintptr_t>(getpagesize() - 1);
  const uintptr_t begin = std::clamp(kept.begin & ~page_mask, bytes_.begin, bytes_.end);
  const uintptr_t end = std::clamp((kept.end + page_mask) & ~page_mask, begin, bytes_.end);
  if (bytes_.begin < begin) munmap(reinterpret_cast<void*>(bytes_.begin), begin - bytes_.begin);
  if (end < bytes_.end) munmap(reinterpret_cast<void*>(end), bytes_.end - end);
  bytes_ = {begin, end};
  ReleasePages();
}

void ElfFile::ReleasePages() const {
  if (is_owner_ && bytes_.begin < bytes_.end)
    madvise(reinterpret_cast<void*>(bytes_.begin), bytes_.end - bytes_.begin, MADV_DONTNEED);
}

void ReadString(AddressRange table, uintptr_t address, std::string& text) {
  constexpr size_t kMaxSize = 16 << 10;
  std::array<char, 128> piece{};
  text.clear();
  for (; table.Contains(address) && text.size() < kMaxSize; address += piece.size()) {
    const size_t size = std::min(piece.size(), table.end - address);
    if (!SafeCopy(piece.data(), address, size)) break;
    const size_t length = strnlen(piece.data(), size);
    text.append(piece.data(), length);
    if (length < size) return;
  }
  text.clear();
}

}  // namespace prof
