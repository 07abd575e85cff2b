// The ways in which a process can come by our library.
// Context: waits on the disk; never in a signal handler.
#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <vector>

#include "base/status.h"
#include "cli/attach/other_process.h"
#include "cli/attach/target.h"
#include "output/files.h"

namespace prof {

// Its soname. Given this, dlopen finds a copy that is loaded, even one whose file is gone.
inline constexpr char kLibraryName[] = "libprof.so";

// Null if it has no copy.
const MappedFile* FindLoadedLibrary(const std::vector<MappedFile>& files);

// Whether our path leads the target to the very same file, which it may read and map as code.
bool SharesLibrary(const Target& target, const Descriptor& root, const std::string& library);

// The target's folders in which a copy could be written and mapped, and nobody else could swap it.
std::vector<std::string> FoldersForCopy(const Target& target, const Descriptor& root);

// Calls `use` with the target's path of a new copy, and then removes it. Fails with ELIBACC if
// there could be no copy.
Status WithCopyOfLibrary(const Target& target, const Descriptor& root, const std::string& folder,
                         const std::string& library,
                         absl::FunctionRef<Status(const std::string& path)> use);

}  // namespace prof
