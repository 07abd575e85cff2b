// Reaches into the files and the network of a process, and acts as its user. The caller's own
// namespaces and user never change. Context: starts threads and children; never in a signal
// handler.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/strings/string_view.h>

#include <string>

#include "base/status.h"
#include "cli/attach/target.h"
#include "output/files.h"

namespace prof {

// Runs `work` on a thread that has the target's effective user and groups. That is whom the other
// end of a socket sees, if it is connected there. Open what is under /proc/PID beforehand.
Status AsUserOf(const Target& target, absl::FunctionRef<Status()> work);

// A Unix socket in the target's network namespace, where its abstract addresses are. `type` is as
// for socket(); it is closed on exec.
StatusOr<Descriptor> UnixSocketNear(const Target& target, int type);

// The target's root folder. The error says what permission is missing.
StatusOr<Descriptor> OpenRootOf(const Target& target);

// An O_PATH descriptor of what `path` means under `root`, which no symlink or ".." can leave.
// Sets errno on failure.
Descriptor OpenUnder(const Descriptor& root, absl::string_view path);

// A path that leads to what the descriptor has open.
std::string PathTo(const Descriptor& descriptor);

// Opens for reading what an O_PATH descriptor names, if that is a regular file.
Descriptor ReopenToRead(const Descriptor& file);

}  // namespace prof
