#include "output/file_mark.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <sys/xattr.h>

#include <array>
#include <atomic>
#include <cerrno>

#include "base/clock.h"
#include "output/checksum.h"

// A finished file's mark is "NAME SIZE MODIFIED BOOT NANOS". Its name and the machine's boot id are
// checksums, so that the mark fits in an inode and takes no block of its own.

namespace prof {
namespace {

constexpr char kAttribute[] = "user.libprof";

// 0 if it is not known. Not a guarded static, whose lock a forked child could inherit.
uint32_t BootId() {
  static constinit std::atomic<uint32_t> known{0};
  if (known.load() == 0) {
    std::array<char, 36> id{};
    const Descriptor file = OpenToInspect("/proc/sys/kernel/random/boot_id");
    if (file && read(file.get(), id.data(), id.size()) == std::ssize(id)) {
      known.store(Checksum({id.data(), id.size()}));
    }
  }
  return known.load();
}

std::string WhichFile(absl::string_view path, const struct stat& status) {
  return absl::StrCat(absl::Hex(Checksum(BaseNameOf(path))), " ", status.st_size, " ");
}

std::string WhichClocks(const struct stat& status) {
  return absl::StrCat(absl::Hex(status.st_mtim.tv_sec), " ", absl::Hex(BootId()), " ");
}

void SetMark(const Descriptor& file, absl::string_view mark) {
  fsetxattr(file.get(), kAttribute, mark.data(), mark.size(), 0);
}

}  // namespace

int64_t BootNanos() { return ReadClock(CLOCK_BOOTTIME); }

bool TakesMarks(const std::string& folder) {
  return lgetxattr((folder + "/.").c_str(), kAttribute, nullptr, 0) >= 0 || errno != ENOTSUP;
}

void MarkUnfinished(const Descriptor& file) { SetMark(file, "unfinished"); }

void MarkFinished(const Descriptor& file, absl::string_view path, int64_t boot_ns) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0) return;
  SetMark(file, absl::StrCat(WhichFile(path, status), WhichClocks(status), boot_ns));
}

std::optional<FileMark> ReadMark(const std::string& path, const struct stat& status,
                                 bool is_temporary) {
  std::array<char, 128> buffer{};
  const ssize_t size = lgetxattr(path.c_str(), kAttribute, buffer.data(), buffer.size());
  if (size <= 0) return std::nullopt;
  if (is_temporary) return FileMark{};
  absl::string_view mark(buffer.data(), size);
  if (!absl::ConsumePrefix(&mark, WhichFile(path, status))) return std::nullopt;
  int64_t boot_ns = 0;
  const bool has_time = BootId() != 0 && absl::ConsumePrefix(&mark, WhichClocks(status)) &&
                        absl::SimpleAtoi(mark, &boot_ns);
  return has_time ? FileMark{boot_ns} : FileMark{};
}

}  // namespace prof
