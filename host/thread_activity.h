// What the kernel says another thread is doing.
// Context: opens files, so only on a thread with private descriptors; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "base/registers.h"

namespace prof {

struct ThreadActivity {
  enum Kind : uint8_t {
    kUnknown,  // /proc does not say.
    kRunning,  // On a CPU, or ready for one.
    kBlocked,
    kEnded,
  };
  Kind kind = kUnknown;
  // Of a blocked thread: pc, sp and the arguments of its system call. The kernel refuses them to a
  // process that is not dumpable, as after setuid, unless it is root.
  std::optional<Registers> registers;
};

ThreadActivity ReadThreadActivity(pid_t tid);

// These take the text of a thread's file of that name.
ThreadActivity ParseSyscallFile(absl::string_view text);
ThreadActivity ParseStatFile(absl::string_view text);

}  // namespace prof
