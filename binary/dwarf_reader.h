// Reads DWARF's encodings from a range of memory that may be corrupt or unmapped. A read past the
// end gives 0 and clears ok(). Context: safe in a signal handler, given the fault guard.
#pragma once

#include <cstdint>

#include "base/address_range.h"
#include "base/safe_memory.h"

namespace prof {

class DwarfReader {
 public:
  // Pointer encodings: a format in the low four bits, and what it is relative to in the next three.
  static constexpr uint8_t kFormatMask = 0x0f;

  explicit DwarfReader(AddressRange range) noexcept : at_(range.begin), end_(range.end) {}

  bool ok() const noexcept { return ok_; }
  bool done() const noexcept { return !ok_ || at_ >= end_; }
  uintptr_t position() const noexcept { return at_; }
  AddressRange rest() const noexcept { return {at_, end_}; }

  // The next `size` bytes.
  AddressRange Take(uint64_t size) noexcept {
    if (at_ > end_ || size > end_ - at_) ok_ = false;
    if (!ok_) return {};
    at_ += size;
    return {at_ - size, at_};
  }
  // Bytes that are preceded by their count.
  AddressRange Block() noexcept { return Take(Unsigned()); }

  template <typename T>
  T Fixed() noexcept {
    const uintptr_t address = Take(sizeof(T)).begin;
    return ok_ ? SafeLoad<T>(address) : 0;
  }
  uint8_t Byte() noexcept { return Fixed<uint8_t>(); }
  uint64_t Unsigned() noexcept { return Leb128(false); }
  int64_t Signed() noexcept { return static_cast<int64_t>(Leb128(true)); }

  // `displacement` is where the bytes belong minus where they are, if they are a copy.
  uintptr_t Pointer(uint8_t encoding, uintptr_t displacement = 0) noexcept {
    constexpr uint8_t kPcRelative = 0x10;
    const uint8_t relative_to = encoding & ~kFormatMask;
    if (relative_to != 0 && relative_to != kPcRelative) ok_ = false;
    const uintptr_t base = relative_to == kPcRelative ? at_ + displacement : 0;
    return base + Number(encoding & kFormatMask);
  }

 private:
  uint64_t Number(uint8_t format) noexcept {
    enum : uint8_t { kWord, kUleb, kU16, kU32, kU64, kSleb = 9, kS16, kS32, kS64 };
    switch (format) {
      case kWord:
      case kU64:
      case kS64:
        return Fixed<uint64_t>();
      case kUleb:
        return Unsigned();
      case kU16:
        return Fixed<uint16_t>();
      case kU32:
        return Fixed<uint32_t>();
      case kSleb:
        return Signed();
      case kS16:
        return Fixed<int16_t>();
      case kS32:
        return Fixed<int32_t>();
      default:
        ok_ = false;
        return 0;
    }
  }

  uint64_t Leb128(bool is_signed) noexcept {
    uint64_t value = 0;
    for (int shift = 0; shift < 64;) {
      const uint8_t byte = Byte();
      value |= uint64_t{byte & 0x7fU} << shift;
      shift += 7;
      if ((byte & 0x80) != 0) continue;
      if (is_signed && (byte & 0x40) != 0 && shift < 64) value |= ~uint64_t{0} << shift;
      return value;
    }
    ok_ = false;
    return 0;
  }

  uintptr_t at_;
  uintptr_t end_;
  bool ok_ = true;
};

}  // namespace prof
