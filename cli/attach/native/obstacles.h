// What keeps a process from being attached to, and the remedy. Touches no process.
// Context: reads /proc; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>
#include <sys/types.h>

#include "base/status.h"
#include "cli/attach/native/process_image.h"

namespace prof {

inline constexpr absl::string_view kPreloadInstead =
    "start it with LD_PRELOAD=libprof.so or under `prof run` instead";

// What decides whether one process may trace another.
struct TracingRights {
  static TracingRights Over(pid_t pid);

  int yama_scope = 0;
  bool has_capability = false;  // CAP_SYS_PTRACE.
  bool is_root = false;
  bool is_same_user = true;
  bool is_dumpable = true;
};

// The likeliest reason why the kernel refused.
Status ExplainRefusal(const TracingRights& rights);

// Whether it is stopped, is traced, or has a shadow stack. The error is EBUSY if the tracer is
// another `prof`.
Status CheckState(pid_t pid);

// Whether it is a program that can load the library. One that is still starting passes.
Status CheckProgram(pid_t pid, const ProcessImage& image);

}  // namespace prof
