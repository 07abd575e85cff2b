// JFR's encodings of numbers, strings and events. Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <type_traits>

namespace prof::jfr {

// Starts a string that is given as a length and bytes.
inline constexpr uint32_t kUtf8Tag = 3;

inline constexpr size_t kMostVarintBytes = 9;

// Seven bits a byte, low ones first; a ninth byte holds eight. Returns the end.
inline char* WriteVarint(uint64_t value, char* to) {
  for (int i = 0; i < 8 && value >= 0x80; ++i, value >>= 7) *to++ = static_cast<char>(value | 0x80);
  *to++ = static_cast<char>(value);
  return to;
}

class Encoder {
 public:
  // Appends each value in turn: text as a string, a float as its four bytes, and an integer, enum
  // or bool as a varint.
  template <typename... Values>
  void Put(const Values&... values) {
    (PutOne(values), ...);
  }

  void PutBigEndian(uint64_t value, int bytes);
  void PutRaw(absl::string_view bytes) { bytes_.append(bytes.data(), bytes.size()); }

  // Makes an event of everything from offset `start` on, by putting its size in front.
  void CloseEvent(size_t start);

  // `values` are the type and then the fields.
  template <typename... Values>
  void PutEvent(const Values&... values) {
    const size_t start = size();
    Put(values...);
    CloseEvent(start);
  }

  const std::string& bytes() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  void Clear() { bytes_.clear(); }
  void CutTo(size_t size) { bytes_.resize(size); }

 private:
  template <typename Value>
  void PutOne(const Value& value) {
    if constexpr (std::is_convertible_v<const Value&, absl::string_view>) {
      PutString(value);
    } else if constexpr (std::is_same_v<Value, float>) {
      PutBigEndian(std::bit_cast<uint32_t>(value), sizeof value);
    } else {
      PutVarint(static_cast<uint64_t>(value));
    }
  }
  void PutVarint(uint64_t value) {
    std::array<char, kMostVarintBytes> bytes;
    bytes_.append(bytes.data(), WriteVarint(value, bytes.data()) - bytes.data());
  }
  void PutString(absl::string_view text);

  std::string bytes_;
};

}  // namespace prof::jfr
