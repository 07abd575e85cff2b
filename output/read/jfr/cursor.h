// Decodes JFR's numbers and strings from bytes that are not trusted.
// Context: allocates; never in a signal handler.
// Reading past the end gives zeros and clears ok(), so that one check can follow several reads.
#pragma once

#include <absl/strings/string_view.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>

namespace prof::jfr_in {

// A longer text is cut.
inline constexpr size_t kMaxTextBytes = size_t{64} << 10;

// The bits that say, of eight bytes, which are not the last of a varint.
inline constexpr uint64_t kHighBits = 0x8080808080808080;

inline uint64_t LoadWord(const char* bytes) {
  static_assert(std::endian::native == std::endian::little);
  uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

enum class StringTag : uint8_t { kNull, kEmpty, kPooled, kUtf8, kUtf16, kLatin1 };

class Cursor {
 public:
  explicit Cursor(absl::string_view bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  bool ok() const { return ok_; }
  size_t left() const { return end_ - at_; }
  absl::string_view rest() const { return {at_, left()}; }

  void Fail() {
    ok_ = false;
    at_ = end_;
  }

  uint8_t Byte() {
    if (at_ != end_) return static_cast<uint8_t>(*at_++);
    Fail();
    return 0;
  }

  // Seven bits a byte, low ones first; a ninth byte holds eight.
  [[gnu::always_inline]] uint64_t Varint() {
    if (at_ != end_ && static_cast<uint8_t>(*at_) < 0x80) return static_cast<uint8_t>(*at_++);
    if (left() >= 8) {
      uint64_t word = LoadWord(at_);
      if (const uint64_t ends = ~word & kHighBits; ends != 0) {
        at_ += std::countr_zero(ends) / 8 + 1;
        word &= ends ^ (ends - 1);
        word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
        word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
        return (word & 0x0fffffff) | word >> 32 << 28;
      }
    }
    uint64_t value = 0;
    for (int shift = 0; shift < 56; shift += 7) {
      const uint64_t byte = Byte();
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    return value | uint64_t{Byte()} << 56;
  }

  uint64_t BigEndian(int bytes) {
    uint64_t value = 0;
    while (bytes-- > 0) value = value << 8 | Byte();
    return value;
  }

  // Of items that take a byte or more each.
  size_t Count() {
    const uint64_t count = Varint();
    if (count <= left()) return count;
    Fail();
    return 0;
  }

  absl::string_view Take(size_t size) {
    if (size > left()) {
      Fail();
      return {};
    }
    at_ += size;
    return {at_ - size, size};
  }

  void SkipVarints(size_t count);
  void SkipString();
  // What follows `tag`, as UTF-8 that may be invalid. Empty for a pooled string, whose key is next.
  std::string String(StringTag tag);
  StringTag Tag() { return static_cast<StringTag>(Byte()); }

 private:
  const char* at_;
  const char* end_;
  bool ok_ = true;
};

}  // namespace prof::jfr_in
