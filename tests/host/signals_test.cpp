#include "host/signals.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <mutex>
#include <string>
#include <tuple>

#include "host/signal_waits.h"
#include "tests/support/catch.h"

// The handlers below allocate on purpose.
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_options() {
  return "report_signal_unsafe=0";
}

namespace prof {
namespace {

struct Ending {
  int status;  // The exit status, or 128 plus the signal.
  std::string err;
};

// Handlers and hooks stay for good, so each case has a process of its own.
Ending RunInChild(int (*body)()) {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(ends[1], STDERR_FILENO);
    _exit(body());
  }
  close(ends[1]);
  Ending ending{};
  for (char c = 0; read(ends[0], &c, 1) == 1;) ending.err += c;
  close(ends[0]);
  REQUIRE(waitpid(child, &ending.status, 0) == child);
  const int status = ending.status;
  ending.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  return ending;
}

void (*action)() = nullptr;
void* volatile kept = nullptr;
std::mutex mutex;

void Allocate() { kept = malloc(1); }
void New() { kept = new char; }
void Lock() { const std::lock_guard lock(mutex); }
void TryLock() { const std::unique_lock lock(mutex, std::try_to_lock); }

template <bool kIsOurs>
int RaiseOnce() {
  signal(SIGUSR1, [](int) { action(); });  // NOLINT(bugprone-signal-handler)
  const auto handler = [](const siginfo_t&, ucontext_t&) noexcept {
    if (kIsOurs) action();
    return kIsOurs;
  };
  if (!ClaimSignal(SIGUSR1, SignalUse::kSampling, handler).ok()) return 1;
  raise(SIGUSR1);
  action();
  return 0;
}

TEST_CASE("a signal handler of ours that allocates or blocks aborts the process") {
  std::string name;
  std::tie(action, name) = GENERATE(table<void (*)(), std::string>(
      {{Allocate, "malloc"}, {New, "operator new"}, {Lock, "pthread_mutex_lock"}}));
  const Ending ours = RunInChild(RaiseOnce<true>);
  CHECK(ours.status == 128 + SIGABRT);
  CHECK_THAT(ours.err, HasText("libprof: a signal handler called " + name + "\n"));
  // The host's handler, and code outside any, may do as they please.
  CHECK(RunInChild(RaiseOnce<false>).status == 0);
}

TEST_CASE("a signal handler of ours may try a lock") {
  action = TryLock;
  CHECK(RunInChild(RaiseOnce<true>).status == 0);
}

TEST_CASE("a signalfd from before the hooks is found") {
  const auto body = [] {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGVTALRM);
    sigaddset(&set, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    if (signalfd(-1, &set, 0) < 0) return 2;
    LookForSignalfds();
    return CollectedSignals() == (SetOf(SIGVTALRM) | SetOf(SIGHUP)) ? 0 : 1;
  };
  CHECK(RunInChild(body).status == 0);
}

}  // namespace
}  // namespace prof
