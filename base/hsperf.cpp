#include "base/hsperf.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>

namespace prof::hsperf {
namespace {

struct Prologue {
  uint32_t magic;
  uint8_t byte_order, major_version, minor_version, accessible;
  uint32_t used, overflow;
  uint64_t changed_at;
  uint32_t first_entry, entry_count;
};
static_assert(sizeof(Prologue) == kPrologueBytes);

// Offsets count from the entry's start.
struct Entry {
  uint32_t size, name_offset, vector_length;
  uint8_t type, flags, units, variability;
  uint32_t data_offset;
};

template <typename T>
std::optional<T> Take(absl::string_view bytes) {
  if (bytes.size() < sizeof(T)) return std::nullopt;
  T value;
  memcpy(&value, bytes.data(), sizeof value);
  return value;
}

std::optional<Prologue> PrologueOf(absl::string_view bytes) {
  const std::optional<Prologue> prologue = Take<Prologue>(bytes);
  if (!prologue || !absl::StartsWith(bytes, "\xca\xfe\xc0\xc0") || prologue->major_version != 2) {
    return std::nullopt;
  }
  return prologue;
}

}  // namespace

size_t BytesOnceStarted(absl::string_view bytes) {
  const std::optional<Prologue> prologue = PrologueOf(bytes);
  if (!prologue || prologue->accessible == 0) return 0;
  return std::clamp<size_t>(prologue->used, kPrologueBytes, kMostBytes);
}

void ForEachCounter(absl::string_view bytes, absl::FunctionRef<void(const Counter&)> visit) {
  const std::optional<Prologue> prologue = PrologueOf(bytes);
  if (!prologue) return;
  absl::string_view rest = absl::ClippedSubstr(bytes, prologue->first_entry);
  while (const std::optional<Entry> entry = Take<Entry>(rest)) {
    if (entry->size < sizeof(Entry) || entry->size > rest.size()) break;
    const absl::string_view whole = rest.substr(0, entry->size);
    const absl::string_view name = absl::ClippedSubstr(whole, entry->name_offset);
    visit({name.substr(0, name.find('\0')), static_cast<char>(entry->type),
           absl::ClippedSubstr(whole, entry->data_offset)});
    rest.remove_prefix(entry->size);
  }
}

}  // namespace prof::hsperf
