// The running process that a command is about. Context: reads /proc; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>
#include <sys/types.h>

#include <cstdint>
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
  uint64_t start_ticks = 0;  // Tells it from a later process with the same pid.
};

// A pid, the name of a program or a main class, or "jps" for the only JVM. If several match, the
// error lists them.
StatusOr<Target> FindTarget(absl::string_view word);

// Fails if it has ended, even if its pid is in use again.
Status CheckAlive(const Target& target);

// "4242 (com.shop.Main)", for messages.
std::string Describe(const Target& target);

}  // namespace prof
