#include "cli/attach/jvm_counters.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>

#include "cli/attach/namespaces.h"

namespace prof {
namespace {

constexpr size_t kMaxSize = 2 << 20;  // The most that -XX:PerfDataMemorySize takes.

struct Prologue {
  uint32_t magic;
  uint8_t byte_order, major_version, minor_version, accessible;
  uint32_t used, overflow;
  uint64_t changed_at;
  uint32_t first_entry, entry_count;
};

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

absl::string_view StringAt(absl::string_view bytes, size_t offset) {
  const absl::string_view rest = absl::ClippedSubstr(bytes, offset);
  return rest.substr(0, rest.find('\0'));
}

std::string ReadAt(const Descriptor& file, uintptr_t offset, size_t size) {
  std::string bytes(std::min(size, kMaxSize), '\0');
  const ssize_t got = pread(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
  bytes.resize(std::max<ssize_t>(got, 0));
  return bytes;
}

}  // namespace

JvmCounters JvmCounters::Read(const Target& target, const std::vector<MappedFile>& files) {
  // A JVM that monitors others maps their files too.
  const std::string suffix = absl::StrCat("/", target.inner_pid);
  const auto file = std::find_if(files.begin(), files.end(), [&](const MappedFile& each) {
    return absl::StrContains(each.path, "/hsperfdata_") && absl::EndsWith(each.path, suffix);
  });
  if (file == files.end()) return JvmCounters();
  const size_t size = file->addresses.end - file->addresses.begin;

  if (file->is_deleted) {  // As by a cleaner of /tmp. Yama may keep us out of its memory.
    const Descriptor memory(open(ProcPath(target.pid, "mem").c_str(), O_RDONLY | O_CLOEXEC));
    return JvmCounters(ReadAt(memory, file->addresses.begin, size));
  }
  const StatusOr<Descriptor> root = OpenRootOf(target);
  if (!root.ok()) return JvmCounters();
  return JvmCounters(ReadAt(ReopenToRead(OpenUnder(*root, file->path)), 0, size));
}

bool JvmCounters::has_started() const {
  const std::optional<Prologue> prologue = PrologueOf(bytes_);
  return prologue && prologue->accessible != 0;
}

std::string JvmCounters::Text(absl::string_view name) const {
  const std::optional<Prologue> prologue = PrologueOf(bytes_);
  if (!prologue) return {};
  absl::string_view rest = absl::ClippedSubstr(bytes_, prologue->first_entry);
  while (const std::optional<Entry> entry = Take<Entry>(rest)) {
    if (entry->size < sizeof(Entry) || entry->size > rest.size()) break;
    const absl::string_view whole = rest.substr(0, entry->size);
    if (entry->type == 'B' && StringAt(whole, entry->name_offset) == name) {
      return std::string(StringAt(whole, entry->data_offset));
    }
    rest.remove_prefix(entry->size);
  }
  return {};
}

}  // namespace prof
