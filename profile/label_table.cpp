#include "profile/label_table.h"

#include <cstring>

#include "profile/definitions.h"

namespace prof {
namespace {

template <typename T>
uint64_t Load(const char* bytes) noexcept {
  T value;
  memcpy(&value, bytes, sizeof value);
  return value;
}

// All of a text of up to 8 bytes, or else its end.
[[gnu::always_inline]] inline uint64_t LastWord(const char* bytes, size_t size) noexcept {
  if (size >= 8) return Load<uint64_t>(bytes + size - 8);
  if (size >= 4) return Load<uint32_t>(bytes) << 32 | Load<uint32_t>(bytes + size - 4);
  if (size == 0) return 0;
  return Load<uint8_t>(bytes) << 16 | Load<uint8_t>(bytes + size / 2) << 8 |
         Load<uint8_t>(bytes + size - 1);
}

// The high bits are the good ones.
[[gnu::always_inline]] inline uint64_t Hash(uint64_t hash, absl::string_view text) noexcept {
  const auto mix = [&hash](uint64_t word) {
    hash = (std::rotl(hash, 23) ^ word) * 0x9e3779b97f4a7c15;
  };
  for (size_t at = 0; at + 8 < text.size(); at += 8) mix(Load<uint64_t>(text.data() + at));
  mix(LastWord(text.data(), text.size()) + text.size());
  return hash;
}

// For short texts, a call of memcmp costs more than this.
[[gnu::always_inline]] inline bool AreSame(absl::string_view one,
                                           absl::string_view other) noexcept {
  if (one.size() != other.size()) return false;
  uint64_t differences = LastWord(one.data(), one.size()) ^ LastWord(other.data(), one.size());
  for (size_t at = 0; at + 8 < one.size(); at += 8)
    differences |= Load<uint64_t>(one.data() + at) ^ Load<uint64_t>(other.data() + at);
  return differences == 0;
}

}  // namespace

[[gnu::always_inline]] inline bool LabelTable::Spells(LabelId id, absl::string_view key,
                                                      absl::string_view value) const noexcept {
  return AreSame(value, View(values_[id].load())) &&
         AreSame(key, View(keys_[KeyIndexOf(id)].text.load()));
}

LabelId LabelTable::Intern(absl::string_view key, absl::string_view value) noexcept {
  key = key.substr(0, kMaxKeyBytes);
  value = value.substr(0, kMaxValueBytes);
  const uint64_t slot = Hash(Hash(0, key), value) >> 48;
  const LabelId id = by_hash_[slot].load(std::memory_order_acquire);
  return id != 0 && Spells(id, key, value) ? id : FindOrAdd(key, value, slot);
}

LabelId LabelTable::InternTerminated(const char* key, const char* value) noexcept {
  const auto place = reinterpret_cast<uintptr_t>(value) + 3 * reinterpret_cast<uintptr_t>(key);
  std::atomic<LabelId>& guess = by_address_[place * 0x9e3779b97f4a7c15 >> 52];
  LabelId id = guess.load(std::memory_order_acquire);
  if (id != 0 && strcmp(value, View(values_[id].load()).data()) == 0 &&
      strcmp(key, View(keys_[KeyIndexOf(id)].text.load()).data()) == 0) {
    return id;
  }
  id = Intern(key, value);
  if (!IsOverflow(id)) guess.store(id, std::memory_order_release);
  return id;
}

[[gnu::noinline]] LabelId LabelTable::FindOrAdd(absl::string_view key, absl::string_view value,
                                                uint64_t slot) noexcept {
  if (key.empty()) return 0;
  // At most half of the slots are ever taken.
  for (LabelId added = 0;; ++slot) {
    LabelId id = by_hash_[slot % kSlots].load(std::memory_order_acquire);
    if (id == 0) {
      if (added == 0) added = AddValue(AddKey(key), value);
      if (added == 0 || IsOverflow(added)) {
        CountOverflow();
        return added;
      }
      if (by_hash_[slot % kSlots].compare_exchange_strong(id, added)) return added;
    }
    if (Spells(id, key, value)) return id;
  }
}

LabelId LabelTable::AnyWithKey(absl::string_view key) const noexcept {
  key = key.substr(0, kMaxKeyBytes);
  for (size_t index = 1; index <= kMaxKeys; ++index) {
    const Text text = keys_[index].text.load();
    if (text == 0) break;
    if (View(text) == key) return index << kValueBits;
  }
  return 0;
}

absl::string_view LabelTable::KeyOf(LabelId id) const noexcept {
  return KeyIndexOf(id) <= kMaxKeys ? View(keys_[KeyIndexOf(id)].text.load()) : "";
}

absl::string_view LabelTable::ValueOf(LabelId id) const noexcept {
  return IsOverflow(id) || id >= values_.size() ? kOverflowFrame : View(values_[id].load());
}

LabelTable::Text LabelTable::Store(absl::string_view text) noexcept {
  const size_t at = text_used_.fetch_add(text.size() + 1);
  if (at + text.size() >= kTextBytes) return 0;
  text.copy(&text_[at], text.size());
  return at << 16 | text.size();
}

// 0 if there is no room.
size_t LabelTable::AddKey(absl::string_view key) noexcept {
  Text stored = 0;
  for (size_t index = 1; index <= kMaxKeys; ++index) {
    Text known = keys_[index].text.load();
    if (known == 0) {
      if (stored == 0) stored = Store(key);
      if (stored == 0) break;
      if (keys_[index].text.compare_exchange_strong(known, stored)) return index;
    }
    if (View(known) == key) return index;
  }
  return 0;
}

LabelId LabelTable::AddValue(size_t key_index, absl::string_view value) noexcept {
  const auto overflow = static_cast<LabelId>(key_index << kValueBits);
  std::atomic<uint32_t>& count = keys_[key_index].values;
  if (key_index == 0 || count.load() >= kMaxValuesPerKey) return overflow;
  const uint32_t number = count.fetch_add(1) + 1;
  const Text text = number <= kMaxValuesPerKey ? Store(value) : 0;
  if (text == 0) return overflow;
  values_[overflow + number].store(text);
  return overflow + number;
}

}  // namespace prof
