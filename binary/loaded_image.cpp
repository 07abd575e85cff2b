#include "binary/loaded_image.h"

#include <algorithm>
#include <cstring>

#include "base/safe_memory.h"

namespace prof {
namespace {

constexpr size_t kMaxProgramHeaders = 256;
constexpr int kMaxNotes = 64;
constexpr uint32_t kGnuOwner = 'G' | 'N' << 8 | 'U' << 16;

}  // namespace

void ExtendCode(uintptr_t bias, const Elf64_Phdr& segment, AddressRange& code) noexcept {
  if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) return;
  if (code.end == 0) code.begin = bias + segment.p_vaddr;
  code.end = bias + segment.p_vaddr + segment.p_memsz;
}

AddressRange FindBuildId(AddressRange notes, uint64_t alignment) noexcept {
  const uintptr_t padding = alignment == 8 ? 7 : 3;
  uintptr_t at = notes.begin;
  for (int i = 0; i < kMaxNotes && notes.Contains(at); ++i) {
    Elf64_Nhdr note;
    if (!SafeCopy(&note, at, sizeof note)) break;
    const uintptr_t owner = at + sizeof note;
    const uintptr_t bytes = (owner + note.n_namesz + padding) & ~padding;
    const uintptr_t end = bytes + note.n_descsz;
    if (end > notes.end) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof kGnuOwner &&
        note.n_descsz <= kMaxBuildIdSize && SafeLoad<uint32_t>(owner) == kGnuOwner) {
      return {bytes, end};
    }
    at = (end + padding) & ~padding;
  }
  return {};
}

LoadedImage LoadedImage::FromProgramHeaders(uintptr_t bias, uintptr_t headers,
                                            size_t count) noexcept {
  LoadedImage image;
  for (size_t i = 0; i < std::min(count, kMaxProgramHeaders); ++i) {
    Elf64_Phdr segment;
    if (!SafeCopy(&segment, headers + i * sizeof segment, sizeof segment)) break;
    const AddressRange range{bias + segment.p_vaddr, bias + segment.p_vaddr + segment.p_memsz};
    ExtendCode(bias, segment, image.code);
    if (segment.p_type == PT_GNU_EH_FRAME && segment.p_memsz != 0) {
      image.eh_frame_hdr = range.begin;
    } else if (segment.p_type == PT_NOTE && image.build_id.end == 0) {
      image.build_id = FindBuildId(range, segment.p_align);
    }
  }
  return image;
}

LoadedImage LoadedImage::FromElfHeader(uintptr_t bias, uintptr_t header) noexcept {
  Elf64_Ehdr elf;
  if (!SafeCopy(&elf, header, sizeof elf) || memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0) return {};
  return FromProgramHeaders(bias, header + elf.e_phoff, elf.e_phnum);
}

}  // namespace prof
