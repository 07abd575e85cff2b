#include "binary/eh_frame.h"

#include <array>

#include "base/safe_memory.h"
#include "binary/dwarf_reader.h"

namespace prof {
namespace {

// Bounds the work that one frame can cause. Large generated functions need tens of kilobytes.
constexpr uint32_t kMaxEntrySize = 1 << 20;

// The contents of the entry at `address`, after its length. Empty if it ends the section.
AddressRange EntryAt(uintptr_t address) noexcept {
  const auto size = SafeLoad<uint32_t>(address);
  return {address + 4, address + 4 + (size <= kMaxEntrySize ? size : 0)};
}

// Sets `has_data` if the CIE's entries carry augmentation data.
bool ReadCie(AddressRange entry, uint32_t mark, Fde& fde, bool& has_data) noexcept {
  DwarfReader reader(entry);
  if (reader.Fixed<uint32_t>() != mark) return false;
  const uint8_t version = reader.Byte();
  if (version != 1 && version != 3 && version != 4) return false;

  std::array<uint8_t, 8> letters{};
  for (size_t i = 0; (letters[i] = reader.Byte()) != 0;) {
    if (++i == letters.size()) return false;
  }
  has_data = letters[0] == 'z';
  if (!has_data && letters[0] != 0) return false;
  // The sizes of an address and of a segment selector.
  if (version == 4 && (reader.Byte() != sizeof(uintptr_t) || reader.Byte() != 0)) return false;

  fde.code_alignment = reader.Unsigned();
  fde.data_alignment = reader.Signed();
  fde.return_address_register = version == 1 ? reader.Byte() : reader.Unsigned();
  DwarfReader data(has_data ? reader.Block() : AddressRange{});
  for (const uint8_t letter : letters) {
    if (letter == 'R') fde.pointer_encoding = data.Byte();
    if (letter == 'L') data.Byte();
    if (letter == 'P') data.Pointer(data.Byte() & DwarfReader::kFormatMask);
    if (letter == 'S') fde.is_signal_frame = true;
  }
  fde.common_instructions = reader.rest();
  return reader.ok() && data.ok();
}

// `reader` is just past the entry's reference to `cie`.
std::optional<Fde> ReadRest(DwarfReader reader, AddressRange cie, uint32_t cie_mark,
                            uintptr_t displacement) noexcept {
  Fde fde;
  bool has_data = false;
  if (!ReadCie(cie, cie_mark, fde, has_data)) return std::nullopt;
  fde.function.begin = reader.Pointer(fde.pointer_encoding, displacement);
  fde.function.end =
      fde.function.begin + reader.Pointer(fde.pointer_encoding & DwarfReader::kFormatMask);
  if (has_data) reader.Block();
  fde.instructions = reader.rest();
  if (!reader.ok()) return std::nullopt;
  return fde;
}

// The CIE must not lie before `section_begin`.
std::optional<Fde> ReadFde(uintptr_t address, uintptr_t section_begin = 0,
                           uintptr_t displacement = 0) noexcept {
  DwarfReader reader(EntryAt(address));
  const auto cie_distance = reader.Fixed<uint32_t>();
  if (cie_distance == 0 || cie_distance > address + 4 - section_begin) return std::nullopt;
  return ReadRest(reader, EntryAt(address + 4 - cie_distance), 0, displacement);
}

// The table in .eh_frame_hdr: for each function in order, its start and its entry.
class SearchTable {
 public:
  explicit SearchTable(uintptr_t header) noexcept : header_(header) {
    constexpr uint8_t kVersion = 1;
    constexpr uint8_t kInt32FromHeader = 0x3b;  // The only encoding that linkers use for the table.
    constexpr size_t kMaxHeaderSize = 24;
    if (header == 0) return;
    DwarfReader reader({header, header + kMaxHeaderSize});
    if (reader.Byte() != kVersion) return;
    const uint8_t section_encoding = reader.Byte();
    const uint8_t size_encoding = reader.Byte();
    if (reader.Byte() != kInt32FromHeader) return;
    reader.Pointer(section_encoding & DwarfReader::kFormatMask);
    const auto size = static_cast<uint32_t>(reader.Pointer(size_encoding));
    rows_ = reader.position();
    if (reader.ok()) size_ = size;
  }

  size_t size() const noexcept { return size_; }
  uintptr_t Start(size_t row) const noexcept { return Field(row, 0); }
  std::optional<Fde> Entry(size_t row) const noexcept { return ReadFde(Field(row, 4)); }

  // The number of functions that start at or before `pc`.
  size_t CountUpTo(uintptr_t pc) const noexcept {
    size_t low = 0;
    for (size_t high = size_; low < high;) {
      const size_t middle = (low + high) / 2;
      if (Start(middle) <= pc) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

 private:
  uintptr_t Field(size_t row, size_t offset) const noexcept {
    return header_ + SafeLoad<int32_t>(rows_ + row * 8 + offset);
  }

  uintptr_t header_;
  uintptr_t rows_ = 0;
  size_t size_ = 0;
};

}  // namespace

std::optional<Fde> FindFde(uintptr_t eh_frame_hdr, uintptr_t pc) noexcept {
  const SearchTable table(eh_frame_hdr);
  const size_t count = table.CountUpTo(pc);
  std::optional<Fde> fde = count > 0 ? table.Entry(count - 1) : std::nullopt;
  if (fde && !fde->function.Contains(pc)) fde.reset();
  return fde;
}

std::optional<Fde> ReadDebugFde(AddressRange section, uintptr_t address) noexcept {
  constexpr uint32_t kCieMark = UINT32_MAX;
  const auto entry_at = [&](uintptr_t at) {
    const AddressRange entry = at + 4 <= section.end ? EntryAt(at) : AddressRange{};
    return entry.end <= section.end ? entry : AddressRange{};
  };
  DwarfReader reader(entry_at(address));
  const auto cie_offset = reader.Fixed<uint32_t>();
  return ReadRest(reader, entry_at(section.begin + cie_offset), kCieMark, 0);
}

AddressRange FindUncoveredCode(uintptr_t eh_frame_hdr, AddressRange code, uintptr_t pc) noexcept {
  const SearchTable table(eh_frame_hdr);
  const size_t count = table.CountUpTo(pc);
  if (count < table.size()) code.end = table.Start(count);
  if (count > 0) {
    const std::optional<Fde> previous = table.Entry(count - 1);
    code.begin = previous ? previous->function.end : table.Start(count - 1);
  }
  return code;
}

void ForEachFunction(AddressRange copy, uintptr_t address,
                     absl::FunctionRef<void(AddressRange)> visit) {
  for (uintptr_t at = copy.begin; at + 4 <= copy.end;) {
    const AddressRange entry = EntryAt(at);
    if (entry.begin == entry.end || entry.end > copy.end) return;
    if (const std::optional<Fde> fde = ReadFde(at, copy.begin, address - copy.begin)) {
      visit(fde->function);
    }
    at = entry.end;
  }
}

}  // namespace prof
