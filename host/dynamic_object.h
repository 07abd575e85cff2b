// A loaded object's dynamic symbols and relocations, read from memory.
// Context: only inside ForEachLoadedObject, which keeps the object mapped. Does not allocate.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/strings/string_view.h>
#include <link.h>

#include <cstdint>
#include <span>

#include "base/address_range.h"

namespace prof {

class DynamicObject {
 public:
  explicit DynamicObject(const dl_phdr_info& object);
  DynamicObject(const DynamicObject&) = delete;
  DynamicObject& operator=(const DynamicObject&) = delete;
  ~DynamicObject() { Reprotect(); }

  // Without its folder. Empty for the program.
  absl::string_view file_name() const;
  uintptr_t bias() const { return object_.dlpi_addr; }
  bool Contains(uintptr_t address) const { return SegmentAt(address, PT_LOAD) != nullptr; }

  bool IsLibc() const;

  // The address of the object's function of that name, in its default version, or 0.
  uintptr_t Function(const char* name) const;

  // Each function of that name that the object defines: one for every symbol version.
  void ForEachDefinition(const char* name,
                         absl::FunctionRef<void(ElfW(Sym) &, bool is_default)> visit) const;

  // Each word that the loader fills with the address of a named symbol.
  void ForEachImport(absl::FunctionRef<void(const char* name, uintptr_t& slot)> visit) const;

  // Stores into a word of the object, even a read-only one. False if the system forbids that.
  bool Overwrite(uintptr_t& word, uintptr_t value) const;

 private:
  const ElfW(Phdr) * SegmentAt(uintptr_t address, uint32_t type) const;
  int ProtectionAt(uintptr_t address) const;
  void Reprotect() const;

  const dl_phdr_info& object_;
  ElfW(Sym) * symbols_ = nullptr;
  const char* strings_ = nullptr;
  const uint32_t* gnu_hash_ = nullptr;
  const uint32_t* sysv_hash_ = nullptr;
  const uint16_t* versions_ = nullptr;
  std::span<const ElfW(Rela)> call_relocations_;
  std::span<const ElfW(Rela)> data_relocations_;
  mutable AddressRange writable_;  // Left so for the next store, since mprotect is slow.
  mutable int writable_protection_ = 0;
};

// The address of the first function of that name among the loaded objects, or 0. Unlike dlsym, it
// also searches libraries that were loaded privately, and never answers with a PLT stub.
uintptr_t FindFunction(const char* name);

}  // namespace prof
