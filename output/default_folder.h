// Where files go under loop= without file=, and the cap on what they take there.
// Context: waits on the disk; never in a signal handler.
#pragma once

#include <cstdint>
#include <string>

#include "base/status.h"
#include "output/formats.h"
#include "output/settings.h"

namespace prof {

inline constexpr uint64_t kDefaultFolderLimit = uint64_t{1} << 30;

// An absolute pattern in the first folder that can be written. Creates nothing.
StatusOr<std::string> DefaultPattern(const Format& format, const Surroundings& surroundings);

// Deletes the oldest files that libprof wrote under the default pattern, in this run or in others,
// so that together they stay within a limit. Never deletes a file whose writer still holds it.
class FolderCap {
 public:
  explicit FolderCap(uint64_t limit) : limit_(limit) {}

  void AfterWriting(const std::string& path, uint64_t size);

 private:
  uint64_t limit_;
  uint64_t room_ = 0;  // What may be written before the folder is listed again.
};

}  // namespace prof
