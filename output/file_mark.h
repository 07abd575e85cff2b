// The proof that libprof wrote a file, in any format: the extended attribute user.libprof.
// Context: waits on the disk; never in a signal handler.
// A finished file's mark holds its name and size, so it does not vouch for a renamed copy, or for
// what someone has since written over the file.
#pragma once

#include <absl/strings/string_view.h>
#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>

#include "output/files.h"

namespace prof {

// Nanoseconds since the machine started. No step of the wall clock moves it.
int64_t BootNanos();

// False for a file system without extended attributes.
bool TakesMarks(const std::string& folder);

// Both do nothing where that is so.
void MarkUnfinished(const Descriptor& file);
// After the last write. `path` is the name that the file is about to get.
void MarkFinished(const Descriptor& file, absl::string_view path, int64_t boot_ns = BootNanos());

struct FileMark {
  // Empty if the machine has restarted since, or someone has set the file's time.
  std::optional<int64_t> finished_boot_ns;
};

// Empty unless the mark fits the file. `status` is from lstat. Under a temporary name, any mark
// fits.
std::optional<FileMark> ReadMark(const std::string& path, const struct stat& status,
                                 bool is_temporary);

}  // namespace prof
