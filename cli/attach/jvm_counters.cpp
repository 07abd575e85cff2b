#include "cli/attach/jvm_counters.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "base/hsperf.h"
#include "cli/attach/namespaces.h"

namespace prof {
namespace {

std::string ReadAt(const Descriptor& file, uintptr_t offset, size_t size) {
  std::string bytes(std::min(size, hsperf::kMostBytes), '\0');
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

bool JvmCounters::has_started() const { return hsperf::BytesOnceStarted(bytes_) != 0; }

std::string JvmCounters::Text(absl::string_view name) const {
  absl::string_view text;
  hsperf::ForEachCounter(bytes_, [&](const hsperf::Counter& counter) {
    if (counter.type == 'B' && counter.name == name) text = counter.data;
  });
  return std::string(text.substr(0, text.find('\0')));
}

}  // namespace prof
