#include "binary/debug_files.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <lzma.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

namespace prof {
namespace {

uint32_t ChecksumOf(const ElfFile& file) {
  std::array<uint8_t, 4096> piece{};
  uLong sum = 0;
  for (uintptr_t at = file.bytes().begin; at < file.bytes().end; at += piece.size()) {
    const size_t size = std::min(piece.size(), file.bytes().end - at);
    if (!SafeCopy(piece.data(), at, size)) break;
    sum = crc32(sum, piece.data(), size);
  }
  return sum;
}

// The section holds a file's name, and in its last four bytes that file's checksum.
std::unique_ptr<ElfFile> OpenLinked(const ElfFile& file, const std::string& path,
                                    const std::string& root) {
  const Elf64_Shdr* section = file.FindSection(".gnu_debuglink");
  if (section == nullptr) return nullptr;
  const AddressRange link = file.Contents(*section);
  std::string name;
  ReadString(link, link.begin, name);
  if (name.empty() || absl::StrContains(name, '/') || link.end - link.begin < 8) return nullptr;

  std::array<char, PATH_MAX> resolved{};
  std::string folder = realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
  folder.erase(folder.rfind('/') + 1);
  const std::string build_id = file.BuildId();
  for (const std::string& place : {folder, folder + ".debug/", root + folder}) {
    std::unique_ptr<ElfFile> found = ElfFile::Open(place + name);
    if (found == nullptr || found->FindSectionOfType(SHT_SYMTAB) == nullptr) continue;
    if (build_id.empty() ? ChecksumOf(*found) == SafeLoad<uint32_t>(link.end - 4)
                         : found->BuildId() == build_id) {
      return found;
    }
  }
  return nullptr;
}

// A small ELF file, compressed with xz.
std::unique_ptr<ElfFile> OpenEmbedded(const ElfFile& file) {
  const std::string packed = file.ReadSection(".gnu_debugdata");
  if (packed.empty()) return nullptr;
  constexpr uint64_t kMostForDictionary = 128 << 20;  // Only as much as the output is touched.
  lzma_stream stream = LZMA_STREAM_INIT;
  stream.next_in = reinterpret_cast<const uint8_t*>(packed.data());
  stream.avail_in = packed.size();
  std::string bytes;
  lzma_ret result = lzma_stream_decoder(&stream, kMostForDictionary, 0);
  while (result == LZMA_OK && bytes.size() < ElfFile::kMaxSectionBytes) {
    std::array<uint8_t, 4096> piece{};
    stream.next_out = piece.data();
    stream.avail_out = piece.size();
    result = lzma_code(&stream, LZMA_FINISH);
    bytes.append(reinterpret_cast<const char*>(piece.data()), piece.size() - stream.avail_out);
  }
  lzma_end(&stream);
  return result == LZMA_STREAM_END ? ElfFile::FromBytes(std::move(bytes)) : nullptr;
}

}  // namespace

std::unique_ptr<ElfFile> OpenDebugFileById(const std::string& build_id, const std::string& root) {
  if (build_id.size() <= 2) return nullptr;
  std::unique_ptr<ElfFile> file = ElfFile::Open(
      absl::StrCat(root, "/.build-id/", build_id.substr(0, 2), "/", build_id.substr(2), ".debug"));
  return file != nullptr && file->BuildId() == build_id ? std::move(file) : nullptr;
}

std::unique_ptr<ElfFile> OpenDebugFile(const ElfFile& file, const std::string& path,
                                       const std::string& root) {
  std::unique_ptr<ElfFile> found = OpenDebugFileById(file.BuildId(), root);
  if (found == nullptr) found = OpenLinked(file, path, root);
  if (found == nullptr && file.FindSectionOfType(SHT_SYMTAB) == nullptr) found = OpenEmbedded(file);
  return found;
}

}  // namespace prof
