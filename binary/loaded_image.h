// What an ELF object's program headers say about it once it is loaded.
// Context: safe in a signal handler, given the fault guard.
#pragma once

#include <elf.h>

#include <cstddef>
#include <cstdint>

#include "base/address_range.h"

namespace prof {

struct LoadedImage {
  // From the `count` program headers at `headers`.
  static LoadedImage FromProgramHeaders(uintptr_t bias, uintptr_t headers, size_t count) noexcept;
  // From the ELF header at `header`. Has no code if there is none.
  static LoadedImage FromElfHeader(uintptr_t bias, uintptr_t header) noexcept;

  AddressRange code;           // Spans all executable segments.
  uintptr_t eh_frame_hdr = 0;  // 0 if it has none.
  AddressRange build_id;       // Where its bytes are; empty if it has none.
};

inline constexpr size_t kMaxBuildIdSize = 64;

// Makes `code` span `segment` too, if that is executable. Segments come in order of address.
void ExtendCode(uintptr_t bias, const Elf64_Phdr& segment, AddressRange& code) noexcept;

// The bytes of the build id among `notes`, whose entries are aligned to `alignment`; or nothing.
AddressRange FindBuildId(AddressRange notes, uint64_t alignment) noexcept;

}  // namespace prof
