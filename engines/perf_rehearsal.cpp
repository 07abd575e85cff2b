#include "engines/perf_rehearsal.h"

#include <absl/strings/str_cat.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "base/mapped_array.h"
#include "base/perf_lending.h"
#include "host/own_thread.h"
#include "host/proc_files.h"

namespace prof {
namespace {

using Calls = void (*)();

int Ask(void* calls) {
  // Unlike 0, a limit of 1 also keeps a core from a program that collects them.
  for (const rlimit limit : {rlimit{1, 1}, rlimit{0, 0}}) {
    if (setrlimit(RLIMIT_CORE, &limit) == 0) break;
  }
  (*static_cast<Calls*>(calls))();
  return 0;
}

std::string WhyCallsAreFatal(Calls calls, const char* purpose) {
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
    child =
        clone(Ask, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK, static_cast<void*>(&calls));
    while (child > 0 && waitpid(child, &ending, __WCLONE) < 0 && errno == EINTR) continue;
  });
  if (child < 0) return absl::StrCat("a seccomp filter may kill for ", purpose);
  return WIFSIGNALED(ending) ? absl::StrCat("a seccomp filter kills for ", purpose) : "";
}

}  // namespace

std::string WhyAskingForPerfIsFatal() {
  return WhyCallsAreFatal([] { syscall(SYS_perf_event_open, nullptr, 0, -1, -1, 0); },
                          "asking for perf");
}

std::string WhyBorrowingPerfIsFatal() {
  const Calls calls = [] {
    syscall(SYS_socket, AF_UNIX, kLoanSocketType, 0);
    syscall(SYS_connect, -1, nullptr, 0);
    syscall(SYS_sendto, -1, nullptr, 0, MSG_NOSIGNAL, nullptr, 0);
    syscall(SYS_recvmsg, -1, nullptr, MSG_CMSG_CLOEXEC);
  };
  return WhyCallsAreFatal(calls, "connecting to prof");
}

}  // namespace prof
