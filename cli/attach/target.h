// The running process that a command is about. Context: reads /proc; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>
#include <sys/types.h>

#include <string>

#include "base/status.h"

namespace prof {

struct Target {
  pid_t pid = 0;
  pid_t inner_pid = 0;  // In its own pid namespace.
  uid_t uid = 0;        // Effective, as we see them.
  gid_t gid = 0;
  std::string name;  // The main class or jar of a JVM, or else the program. Printable.
  bool is_jvm = false;
};

// A pid, the name of a program or a main class, or "jps" for the only JVM. If several match, the
// error lists them.
StatusOr<Target> FindTarget(absl::string_view word);

}  // namespace prof
