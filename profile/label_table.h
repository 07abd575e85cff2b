// Numbers the labels that a program sets, so that a sample can carry a few small ids.
// Context: safe in a signal handler; nothing waits or allocates. Threads: any. Nothing is freed.
// When full: a new value becomes "[overflow]", and a new key is refused. Both are counted.
#pragma once

#include <absl/strings/string_view.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

#include "base/mapped_array.h"

namespace prof {

using LabelId = uint16_t;  // 0 is none.

class LabelTable {
 public:
  static constexpr size_t kMaxKeys = 32;
  static constexpr uint32_t kMaxValuesPerKey = 1000;
  static constexpr size_t kMaxKeyBytes = 64;  // Longer texts are cut.
  static constexpr size_t kMaxValueBytes = 256;

  // 0 if the key is empty, or refused.
  LabelId Intern(absl::string_view key, absl::string_view value) noexcept;
  // The same, but faster for texts that were at these addresses before.
  LabelId InternTerminated(const char* key, const char* value) noexcept;
  // Any label of that key, or 0 if there has been none.
  LabelId AnyWithKey(absl::string_view key) const noexcept;

  // These take any id. Labels have the same key if they have the same key index.
  static constexpr size_t KeyIndexOf(LabelId id) noexcept { return id >> kValueBits; }
  static constexpr bool IsOverflow(LabelId id) noexcept { return id != 0 && ValueIndexOf(id) == 0; }
  // Of four ids in a word, how far the first with this key index is shifted. -1 if there is none.
  static constexpr int FindKeyAmongFour(uint64_t ids, size_t key_index) noexcept {
    constexpr uint64_t kEach = 0x0001'0001'0001'0001;
    constexpr uint64_t kKeys = (0xffff >> kValueBits) * kEach;
    const uint64_t differences = (ids >> kValueBits ^ key_index * kEach) & kKeys;
    // Any difference carries into the bit above it.
    const uint64_t matches = ~(differences + kKeys) & (kKeys + kEach);
    return matches == 0 ? -1 : std::countr_zero(matches) & ~15;
  }
  absl::string_view KeyOf(LabelId id) const noexcept;
  absl::string_view ValueOf(LabelId id) const noexcept;

  uint64_t overflows() const noexcept { return overflows_.load(); }
  void CountOverflow() noexcept { overflows_.fetch_add(1, std::memory_order_relaxed); }

 private:
  static constexpr int kValueBits = 10;
  static constexpr size_t kSlots = size_t{1} << 16;
  static constexpr size_t kTextBytes = size_t{2} << 20;

  // Where a text lies in `text_`, with its size in the low 16 bits. 0 is none. A NUL follows it.
  using Text = uint64_t;
  struct Key {
    std::atomic<Text> text;
    std::atomic<uint32_t> values;
  };

  static constexpr size_t ValueIndexOf(LabelId id) noexcept { return id & ((1 << kValueBits) - 1); }
  absl::string_view View(Text text) const noexcept { return {&text_[text >> 16], text & 0xffff}; }
  LabelId FindOrAdd(absl::string_view key, absl::string_view value, uint64_t slot) noexcept;
  bool Spells(LabelId id, absl::string_view key, absl::string_view value) const noexcept;
  Text Store(absl::string_view text) noexcept;
  size_t AddKey(absl::string_view key) noexcept;
  LabelId AddValue(size_t key_index, absl::string_view value) noexcept;

  std::array<Key, kMaxKeys + 1> keys_{};                                 // From index 1.
  MappedArray<std::atomic<Text>> values_{(kMaxKeys + 1) << kValueBits};  // By id.
  MappedArray<std::atomic<LabelId>> by_hash_{kSlots};
  MappedArray<char> text_{kTextBytes};
  std::atomic<size_t> text_used_{1};
  std::atomic<uint64_t> overflows_{0};
  MappedArray<std::atomic<LabelId>> by_address_{1 << 12};  // Guesses.
};

}  // namespace prof
