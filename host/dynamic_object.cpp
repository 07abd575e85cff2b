#include "host/dynamic_object.h"

#include <absl/strings/match.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "binary/machine_code.h"
#include "host/loader.h"

namespace prof {
namespace {

constexpr uint16_t kHiddenVersion = 0x8000;

uint32_t GnuHash(const char* name) {
  uint32_t hash = 5381;
  for (; *name != '\0'; ++name) hash = hash * 33 + static_cast<uint8_t>(*name);
  return hash;
}

bool HoldsSymbolAddress(const ElfW(Rela) & relocation) {
  return relocation.r_addend == 0 &&
         std::ranges::count(kAddressRelocations, ELF64_R_TYPE(relocation.r_info)) != 0;
}

uintptr_t PageOf(uintptr_t address) { return address & -static_cast<uintptr_t>(getpagesize()); }

bool Protect(AddressRange pages, int protection) {
  return mprotect(reinterpret_cast<void*>(pages.begin), pages.end - pages.begin, protection) == 0;
}

}  // namespace

DynamicObject::DynamicObject(const dl_phdr_info& object) : object_(object) {
  const ElfW(Dyn)* entry = nullptr;
  for (const ElfW(Phdr) & header : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (header.p_type == PT_DYNAMIC) {
      entry = reinterpret_cast<const ElfW(Dyn)*>(bias() + header.p_vaddr);
    }
  }
  const ElfW(Rela)* calls = nullptr;
  const ElfW(Rela)* data = nullptr;
  size_t call_bytes = 0;
  size_t data_bytes = 0;
  size_t relative_count = 0;
  for (; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    const uintptr_t value = entry->d_un.d_val;
    const auto point = [&]<typename T>(T*& pointer) {
      // glibc adds the bias to these entries, except in the vDSO; musl never does.
      pointer = reinterpret_cast<T*>(Contains(value) ? value : value + bias());
    };
    if (entry->d_tag == DT_SYMTAB) point(symbols_);
    if (entry->d_tag == DT_STRTAB) point(strings_);
    if (entry->d_tag == DT_GNU_HASH) point(gnu_hash_);
    if (entry->d_tag == DT_HASH) point(sysv_hash_);
    if (entry->d_tag == DT_VERSYM) point(versions_);
    if (entry->d_tag == DT_JMPREL) point(calls);
    if (entry->d_tag == DT_RELA) point(data);
    if (entry->d_tag == DT_PLTRELSZ) call_bytes = value;
    if (entry->d_tag == DT_RELASZ) data_bytes = value;
    if (entry->d_tag == DT_RELACOUNT) relative_count = value;
  }
  if (symbols_ == nullptr || strings_ == nullptr) {
    gnu_hash_ = sysv_hash_ = nullptr;
    return;
  }
  if (calls != nullptr) call_relocations_ = {calls, call_bytes / sizeof *calls};
  if (data != nullptr) {
    // The relative ones come first, name no symbol, and are most of a large library's.
    const std::span all(data, data_bytes / sizeof *data);
    data_relocations_ = all.subspan(std::min(relative_count, all.size()));
  }
}

absl::string_view DynamicObject::file_name() const {
  const absl::string_view path = absl::NullSafeStringView(object_.dlpi_name);
  return path.substr(path.rfind('/') + 1);
}

bool DynamicObject::IsLibc() const {
  return absl::StartsWith(file_name(), "libc.so") || absl::StartsWith(file_name(), "ld-musl-");
}

uintptr_t DynamicObject::Function(const char* name) const {
  uintptr_t address = 0;
  ForEachDefinition(name, [&](const ElfW(Sym) & symbol, bool is_default) {
    if (is_default) address = bias() + symbol.st_value;
  });
  return address;
}

void DynamicObject::ForEachDefinition(const char* name,
                                      absl::FunctionRef<void(ElfW(Sym) &, bool)> visit) const {
  const auto consider = [&](uint32_t index) {
    ElfW(Sym)& symbol = symbols_[index];
    if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
        strcmp(strings_ + symbol.st_name, name) == 0) {
      visit(symbol, versions_ == nullptr || (versions_[index] & kHiddenVersion) == 0);
    }
  };
  if (gnu_hash_ != nullptr) {
    const uint32_t bucket_count = gnu_hash_[0];
    const uint32_t first_hashed = gnu_hash_[1];
    if (bucket_count == 0) return;
    const uint32_t* buckets = gnu_hash_ + 4 + size_t{gnu_hash_[2]} * 2;
    const uint32_t* chains = buckets + bucket_count;
    for (uint32_t index = buckets[GnuHash(name) % bucket_count];
         index != 0 && index >= first_hashed; ++index) {
      consider(index);
      if ((chains[index - first_hashed] & 1) != 0) break;
    }
  } else if (sysv_hash_ != nullptr) {
    for (uint32_t index = 1; index < sysv_hash_[1]; ++index) consider(index);
  }
}

void DynamicObject::ForEachImport(absl::FunctionRef<void(const char*, uintptr_t&)> visit) const {
  for (const auto& relocations : {call_relocations_, data_relocations_}) {
    for (const ElfW(Rela) & relocation : relocations) {
      const uintptr_t address = bias() + relocation.r_offset;
      if (!HoldsSymbolAddress(relocation) || address % alignof(uintptr_t) != 0) continue;
      visit(strings_ + symbols_[ELF64_R_SYM(relocation.r_info)].st_name,
            *reinterpret_cast<uintptr_t*>(address));
    }
  }
}

bool DynamicObject::Overwrite(uintptr_t& word, uintptr_t value) const {
  const auto address = reinterpret_cast<uintptr_t>(&word);
  if (!writable_.Contains(address)) {
    Reprotect();
    AddressRange pages{PageOf(address), PageOf(address) + getpagesize()};
    // The symbols lie all over a segment that nobody else has a reason to change.
    if (const ElfW(Phdr)* segment = SegmentAt(address, PT_LOAD);
        segment != nullptr && segment->p_flags == PF_R) {
      pages = {PageOf(bias() + segment->p_vaddr), bias() + segment->p_vaddr + segment->p_memsz};
    }
    writable_protection_ = ProtectionAt(address);
    // Asked for even if the page should be writable already: the host may have protected it.
    if (!Protect(pages, writable_protection_ | PROT_WRITE)) {
      // Arm's glibc has its symbols in the segment of its code, which a policy may forbid us to
      // make writable. The code itself begins after the relocations.
      const bool holds_no_code = (IsLibc() || absl::StartsWith(file_name(), "libpthread.so")) &&
                                 pages.end <= reinterpret_cast<uintptr_t>(call_relocations_.data());
      if (!holds_no_code || !Protect(pages, PROT_READ | PROT_WRITE)) return false;
      writable_protection_ = PROT_READ;
    }
    writable_ = pages;
  }
  std::atomic_ref(word).store(value);
  return true;
}

void DynamicObject::Reprotect() const {
  const AddressRange pages = std::exchange(writable_, {});
  if (pages.end != 0 && (writable_protection_ & PROT_WRITE) == 0) {
    Protect(pages, writable_protection_);
  }
}

const ElfW(Phdr) * DynamicObject::SegmentAt(uintptr_t address, uint32_t type) const {
  for (const ElfW(Phdr) & header : std::span(object_.dlpi_phdr, object_.dlpi_phnum)) {
    if (header.p_type == type && address - (bias() + header.p_vaddr) < header.p_memsz) {
      return &header;
    }
  }
  return nullptr;
}

int DynamicObject::ProtectionAt(uintptr_t address) const {
  // The loader protects only the whole pages of this segment.
  const ElfW(Phdr)* sealed = SegmentAt(address, PT_GNU_RELRO);
  if (sealed != nullptr && address < PageOf(bias() + sealed->p_vaddr + sealed->p_memsz)) {
    return PROT_READ;
  }
  const ElfW(Phdr)* segment = SegmentAt(address, PT_LOAD);
  const uint32_t flags = segment != nullptr ? segment->p_flags : 0;
  return PROT_READ | ((flags & PF_W) != 0 ? PROT_WRITE : 0) | ((flags & PF_X) != 0 ? PROT_EXEC : 0);
}

uintptr_t FindFunction(const char* name) {
  uintptr_t address = 0;
  ForEachLoadedObject([&](const dl_phdr_info& info) {
    address = DynamicObject(info).Function(name);
    return address == 0;
  });
  return address;
}

}  // namespace prof
