// Room on the disk for bytes that are too many to keep in memory.
// Context: waits on the disk; never in a signal handler.
#pragma once

#include <string>

#include "base/status.h"
#include "output/files.h"

namespace prof {

// $TMPDIR, or /tmp.
std::string TemporaryFolder();

// A file with no name, so that it is gone however we end: in `folder` if that can be, or else in
// TemporaryFolder().
StatusOr<Descriptor> CreateScratchFile(const std::string& folder);

// Made absolute, with no symlink resolved.
std::string AbsolutePath(const std::string& path);

}  // namespace prof
