#include "cli/attach/native/remote_module.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "binary/eh_frame.h"
#include "binary/loaded_image.h"
#include "binary/machine_code.h"

namespace prof {
namespace {

// These bound the work that a corrupt module can cause.
constexpr size_t kMaxSegments = 256;
constexpr size_t kMaxDynamicEntries = 4096;
constexpr int kMaxChain = 1024;
constexpr size_t kMaxTablesSize = size_t{256} << 20;

uint32_t Word(const ProcessMemory& memory, uintptr_t table, uint64_t index) {
  return memory.Load<uint32_t>(table + index * 4).value_or(0);
}

// The indices of the symbols that share a bucket with `name`, in a DT_GNU_HASH table.
std::vector<uint32_t> GnuChain(const ProcessMemory& memory, uintptr_t table,
                               absl::string_view name) {
  uint32_t hash = 5381;
  for (const char letter : name) hash = hash * 33 + static_cast<uint8_t>(letter);
  const auto header = memory.Load<std::array<uint32_t, 3>>(table);
  if (!header || (*header)[0] == 0) return {};
  const auto [bucket_count, first_hashed, filter_size] = *header;
  const uint64_t buckets = 4 + uint64_t{filter_size} * 2;
  std::vector<uint32_t> chain;
  for (uint32_t index = Word(memory, table, buckets + hash % bucket_count);
       index != 0 && index >= first_hashed && chain.size() < kMaxChain; ++index) {
    chain.push_back(index);
    if ((Word(memory, table, buckets + bucket_count + index - first_hashed) & 1) != 0) break;
  }
  return chain;
}

// The same for DT_HASH.
std::vector<uint32_t> SysvChain(const ProcessMemory& memory, uintptr_t table,
                                absl::string_view name) {
  uint32_t hash = 0;
  for (const char letter : name) {
    hash = (hash << 4) + static_cast<uint8_t>(letter);
    hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
  }
  const uint64_t bucket_count = Word(memory, table, 0);
  if (bucket_count == 0) return {};
  std::vector<uint32_t> chain;
  for (uint32_t index = Word(memory, table, 2 + hash % bucket_count);
       index != 0 && chain.size() < kMaxChain;
       index = Word(memory, table, 2 + bucket_count + index)) {
    chain.push_back(index);
  }
  return chain;
}

}  // namespace

std::optional<RemoteModule> RemoteModule::Read(const ProcessMemory& memory, uintptr_t header) {
  const std::optional<Elf64_Ehdr> elf = memory.Load<Elf64_Ehdr>(header);
  if (!elf || memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 || elf->e_ident[EI_CLASS] != ELFCLASS64 ||
      elf->e_machine != kElfMachine || elf->e_phnum > kMaxSegments) {
    return std::nullopt;
  }
  std::vector<Elf64_Phdr> segments(elf->e_phnum);
  if (!memory.Read(header + elf->e_phoff, segments.data(), segments.size() * sizeof(Elf64_Phdr))) {
    return std::nullopt;
  }
  const auto first = std::find_if(segments.begin(), segments.end(),
                                  [](const Elf64_Phdr& one) { return one.p_type == PT_LOAD; });
  if (first == segments.end()) return std::nullopt;

  RemoteModule module;
  module.bias_ = header - (first->p_vaddr - first->p_offset);
  AddressRange dynamic;
  for (const Elf64_Phdr& segment : segments) {
    const uintptr_t begin = module.bias_ + segment.p_vaddr;
    const AddressRange range{begin, begin + segment.p_filesz};
    ExtendCode(module.bias_, segment, module.code_);
    if (segment.p_type == PT_LOAD) module.segments_.push_back(range);
    if (segment.p_type == PT_INTERP) module.is_program_ = true;
    if (segment.p_type == PT_GNU_EH_FRAME) module.eh_frame_hdr_ = begin;
    if (segment.p_type == PT_DYNAMIC) dynamic = range;
  }
  module.ReadDynamicSection(memory, dynamic);
  return module;
}

void RemoteModule::ReadDynamicSection(const ProcessMemory& memory, AddressRange section) {
  std::vector<Elf64_Dyn> entries(
      std::min((section.end - section.begin) / sizeof(Elf64_Dyn), kMaxDynamicEntries));
  if (!memory.Read(section.begin, entries.data(), entries.size() * sizeof(Elf64_Dyn))) return;
  for (const Elf64_Dyn& entry : entries) {
    if (entry.d_tag == DT_NULL) break;
    // The loader adds the bias to these entries, where it can write them.
    const uintptr_t address = entry.d_un.d_ptr + (entry.d_un.d_ptr < bias_ ? bias_ : 0);
    if (entry.d_tag == DT_SYMTAB) symbols_ = address;
    if (entry.d_tag == DT_STRTAB) strings_ = address;
    if (entry.d_tag == DT_VERSYM) versions_ = address;
    if (entry.d_tag == DT_GNU_HASH) gnu_hash_ = address;
    if (entry.d_tag == DT_HASH) sysv_hash_ = address;
  }
}

AddressRange RemoteModule::Find(const ProcessMemory& memory, absl::string_view name) const {
  constexpr uint16_t kHiddenVersion = 0x8000;
  if (gnu_hash_ == 0 && sysv_hash_ == 0) return {};
  for (const uint64_t index :
       gnu_hash_ != 0 ? GnuChain(memory, gnu_hash_, name) : SysvChain(memory, sysv_hash_, name)) {
    const auto symbol = memory.Load<Elf64_Sym>(symbols_ + index * sizeof(Elf64_Sym));
    if (!symbol || symbol->st_shndx == SHN_UNDEF ||
        memory.LoadString(strings_ + symbol->st_name) != name) {
      continue;
    }
    const uint16_t version =
        versions_ != 0 ? memory.Load<uint16_t>(versions_ + index * 2).value_or(0) : 0;
    if ((version & kHiddenVersion) != 0) continue;
    return {bias_ + symbol->st_value, bias_ + symbol->st_value + symbol->st_size};
  }
  return {};
}

void RemoteModule::CopyTables(const ProcessMemory& memory) {
  if (tables_) return;
  tables_.emplace();
  // Linkers give the place of .eh_frame as a 32-bit distance, and may put it on either side.
  const std::optional<int32_t> distance = memory.Load<int32_t>(eh_frame_hdr_ + 4);
  if (!distance) return;
  const uintptr_t eh_frame = eh_frame_hdr_ + 4 + *distance;
  tables_address_ = std::min(eh_frame_hdr_, eh_frame);
  for (const AddressRange segment : segments_) {
    if (!segment.Contains(std::max(eh_frame_hdr_, eh_frame))) continue;
    tables_->resize(std::min(segment.end - tables_address_, kMaxTablesSize));
    if (!memory.Read(tables_address_, tables_->data(), tables_->size())) tables_->clear();
  }
}

std::optional<RemoteModule::Unwinding> RemoteModule::UnwindingAt(const ProcessMemory& memory,
                                                                 uintptr_t pc) {
  CopyTables(memory);
  if (tables_->empty()) return std::nullopt;
  // The tables hold only distances, so in the copy they describe code that has moved with them.
  const uintptr_t shift = reinterpret_cast<uintptr_t>(tables_->data()) - tables_address_;
  const std::optional<Fde> fde = FindFde(eh_frame_hdr_ + shift, pc + shift);
  const std::optional<UnwindRule> rule = fde ? UnwindRule::At(*fde, pc + shift) : std::nullopt;
  if (!rule) return std::nullopt;
  return Unwinding{fde->function.begin - shift, *rule};
}

}  // namespace prof
