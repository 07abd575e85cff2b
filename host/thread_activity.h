// What the kernel says another thread is doing.
// Context: opens files, so only on a thread with private descriptors; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>
#include <sys/types.h>

#include <array>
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

// Opening a thread's file takes several times as long as reading it, so some stay open.
// Threads: always the same one, whose end closes them.
class ActivityReader {
 public:
  ThreadActivity Read(pid_t tid);

 private:
  struct OpenFile {
    pid_t tid = 0;
    int fd = 0;
    pid_t rival = 0;  // The last other thread that wanted this place.
  };

  std::array<OpenFile, 128> files_{};
};

// These take the text of a thread's file of that name.
ThreadActivity ParseSyscallFile(absl::string_view text);
ThreadActivity ParseStatFile(absl::string_view text);

}  // namespace prof
