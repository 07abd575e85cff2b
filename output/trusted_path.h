// Follows a path as the kernel would, but not through what another user has planted in a shared
// folder. It does not rely on fs.protected_symlinks, which covers only sticky folders and may be
// off. Context: waits on the disk; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <string>

#include "base/status.h"

namespace prof {

// Whether this is a name such as /dev/stderr, which leads to whatever a descriptor has open.
bool NamesDescriptor(absl::string_view path);

enum class PathEnd : uint8_t {
  kFolder,
  // To be written in place, so it must not be another user's either, or a planted hard link.
  kFile,
};

// The same place without symlinks, or one that NamesDescriptor. Its end need not exist.
StatusOr<std::string> TrustedPath(absl::string_view path, PathEnd end);

}  // namespace prof
