#include "engines/perf_rehearsal.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "base/mapped_array.h"
#include "host/own_thread.h"
#include "host/proc_files.h"

namespace prof {
namespace {

int Ask(void* /*unused*/) {
  // Unlike 0, a limit of 1 also keeps a core from a program that collects them.
  for (const rlimit limit : {rlimit{1, 1}, rlimit{0, 0}}) {
    if (setrlimit(RLIMIT_CORE, &limit) == 0) break;
  }
  syscall(SYS_perf_event_open, nullptr, 0, -1, -1, 0);
  return 0;
}

}  // namespace

std::string WhyAskingForPerfIsFatal() {
  const std::string status = ReadThreadStatus();
  if (const absl::string_view mode = StatusField(status, "Seccomp");
      !status.empty() && (mode.empty() || mode == "0"))
    return "";
  int ending = 0;
  pid_t child = -1;
  // The child takes its blocked signals from a thread of ours. With no exit signal, the host
  // neither hears of it nor can reap it.
  WithPrivateDescriptors([&] {
    const MappedArray<char> stack(64 << 10);
    child = clone(Ask, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK, nullptr);
    while (child > 0 && waitpid(child, &ending, __WCLONE) < 0 && errno == EINTR) continue;
  });
  if (child < 0) return "a seccomp filter may kill for asking for perf";
  return WIFSIGNALED(ending) ? "a seccomp filter kills for asking for perf" : "";
}

}  // namespace prof
