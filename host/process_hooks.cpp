#include "host/process_hooks.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <string>
#include <vector>

#include "base/proc_text.h"
#include "base/saved_errno.h"
#include "host/dynamic_object.h"
#include "host/exec_hook.h"
#include "host/fork.h"
#include "host/gettid.h"
#include "host/hooks.h"
#include "host/loader.h"
#include "host/own_thread.h"
#include "host/proc_files.h"
#include "host/syscall_hook.h"

namespace prof {
namespace {

constinit std::atomic<ProcessObserver*> the_observer{nullptr};
constinit pthread_key_t main_thread_key = 0;

pid_t (*real_fork)() = nullptr;
int (*real_daemon)(int, int) = nullptr;
int (*real_forkpty)(int*, char*, const void*, const void*) = nullptr;
void (*real_exit)(int) = nullptr;
void (*real_c_exit)(int) = nullptr;
void (*real_pthread_exit)(void*) = nullptr;
int (*real_unshare)(int) = nullptr;
int (*real_setns)(int, int) = nullptr;

// The hooks have nothing to clean up, so that the host can unwind through them.
[[gnu::noinline]] void Tell(void (ProcessObserver::*event)() noexcept) noexcept {
  const SavedErrno saved_errno;
  (the_observer.load()->*event)();
}

// A fork handler would be too early to start a thread: the host's own handlers may follow it, and
// its allocator's may be among them.
template <auto& kReal, typename... Arguments>
int Fork(Arguments... arguments) {
  const bool was_ours = InOwnProcess();
  const int result = kReal(arguments...);
  if (was_ours && !InOwnProcess()) Tell(&ProcessObserver::AfterFork);
  return result;
}

template <auto& kReal>
void ExitAtOnce(int status) {
  if (InOwnProcess()) Tell(&ProcessObserver::BeforeImmediateExit);
  kReal(status);
}

void OnMainThreadEnd(void* /*value*/) {
  if (InOwnProcess()) Tell(&ProcessObserver::OnMainThreadEnd);
}

void WatchIfMainThread() {
  if (InOwnProcess() && gettid() == getpid())
    pthread_setspecific(main_thread_key, &main_thread_key);
}

// After an attach, this is the first of our code to run on the main thread.
void ExitThread(void* result) {
  WatchIfMainThread();
  real_pthread_exit(result);
}

// Trying first spares the many calls that our threads are no obstacle to.
template <auto& kReal, typename... Arguments>
int ChangeNamespace(Arguments... arguments) {
  const int errno_before = errno;
  int result = kReal(arguments...);
  if (result == 0 || (errno != EINVAL && errno != EUSERS) || !InOwnProcess()) return result;
  int error = errno;
  the_observer.load()->RetryAlone([&] {
    result = kReal(arguments...);
    error = result == 0 ? errno_before : errno;
  });
  errno = error;
  return result;
}

long NamespaceSyscall(long number, long a, long b, long, long, long) {
  const auto first = static_cast<int>(a);
  return number == SYS_unshare ? ChangeNamespace<real_unshare>(first)
                               : ChangeNamespace<real_setns>(first, static_cast<int>(b));
}

void InstallProcessHooks() {
  if (pthread_key_create(&main_thread_key, OnMainThreadEnd) != 0) return;
  constexpr auto kLibc = Hook::kInLibc;
  const std::array hooks = {
      Hook("fork", Fork<real_fork>, &real_fork),
      Hook("daemon", Fork<real_daemon, int, int>, &real_daemon, kLibc),
      Hook("forkpty", Fork<real_forkpty, int*, char*, const void*, const void*>, &real_forkpty),
      Hook("_exit", ExitAtOnce<real_exit>, &real_exit, kLibc),
      Hook("_Exit", ExitAtOnce<real_c_exit>, &real_c_exit, kLibc),
      Hook("pthread_exit", ExitThread, &real_pthread_exit),
      Hook("unshare", ChangeNamespace<real_unshare, int>, &real_unshare, kLibc),
      Hook("setns", ChangeNamespace<real_setns, int, int>, &real_setns, kLibc),
  };
  // The hook on pthread_create fails alike, and its owner reports that.
  InstallHooks(hooks).IgnoreError();
  if (real_unshare != nullptr && real_setns != nullptr) {
    HookSyscalls({SYS_unshare, SYS_setns}, NamespaceSyscall);
  }
  HookExec([]() noexcept { Tell(&ProcessObserver::BeforeExec); }).IgnoreError();
}

}  // namespace

void ObserveProcess(ProcessObserver& observer) {
  static std::once_flag hooked;
  the_observer.store(&observer);
  std::call_once(hooked, InstallProcessHooks);
  if (real_pthread_exit != nullptr) WatchIfMainThread();
}

std::optional<int> StatusIfHostIsGone() {
  constexpr size_t kStateField = 1, kStatusField = 50;             // From the end of the name.
  if (CountThreads() > OwnThreadCount() + 1) return std::nullopt;  // First, as it is cheaper.
  const std::string stat = ReadProcFile("/proc/self/stat").value_or("");
  const std::vector<absl::string_view> fields =
      absl::StrSplit(absl::ClippedSubstr(stat, stat.rfind(')')), ' ');
  int status = 0;
  if (fields.size() <= kStatusField || fields[kStateField] != "Z" ||
      !absl::SimpleAtoi(fields[kStatusField], &status)) {
    return std::nullopt;
  }
  return status;
}

void EndProcessAs(int status) {
  if (WIFSIGNALED(status)) {
    sigset_t none;
    sigemptyset(&none);
    signal(WTERMSIG(status), SIG_DFL);
    pthread_kill(pthread_self(), WTERMSIG(status));
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
  }
  _exit(WEXITSTATUS(status));
}

bool MallocSurvivesFork() {
  bool is_libcs = false;
  ForEachLoadedObject([&](const dl_phdr_info& info) {
    const DynamicObject object(info);
    is_libcs = object.IsLibc();
    return object.Function("malloc") == 0;
  });
  // jemalloc and gperftools' tcmalloc have fork handlers.
  return is_libcs || FindFunction("mallctl") != 0 || FindFunction("tc_version") != 0;
}

}  // namespace prof
