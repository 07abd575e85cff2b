#include "host/exec_hook.h"

#include <alloca.h>
#include <spawn.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdarg>
#include <cstdio>

#include "base/saved_errno.h"
#include "host/fork.h"
#include "host/hooks.h"

namespace prof {
namespace {

using Words = char* const*;

using Callback = void (*)() noexcept;

// Like the hooks, these stay for good, also in a forked child.
constinit std::array<std::atomic<Callback>, 4> callbacks{};
constinit std::atomic_flag exec_is_hooked;

int (*real_execve)(const char*, Words, Words) = nullptr;
int (*real_execvpe)(const char*, Words, Words) = nullptr;
int (*real_execv)(const char*, Words) = nullptr;
int (*real_execvp)(const char*, Words) = nullptr;
int (*real_fexecve)(int, Words, Words) = nullptr;
int (*real_execveat)(int, const char*, Words, Words, int) = nullptr;
int (*real_list_form)(const char*, const char*, ...) = nullptr;  // Never called.

using SpawnFunction = int(pid_t*, const char*, const posix_spawn_file_actions_t*,
                          const posix_spawnattr_t*, Words, Words);
SpawnFunction* real_posix_spawn = nullptr;
SpawnFunction* real_posix_spawnp = nullptr;
FILE* (*real_popen)(const char*, const char*) = nullptr;
int (*real_system)(const char*) = nullptr;

constexpr SignalSet kEverySignal = ~SignalSet{0};

template <auto& kReal, typename... Arguments>
int Exec(Arguments... arguments) {
  const SignalSet exposed = PrepareForExec();
  const int result = kReal(arguments...);
  CoverIgnoredSignals(exposed);
  return result;
}

// libc's child sets each signal that has a handler to its default, where no hook can see.
template <auto& kReal, SignalSet kCandidates, typename... Arguments>
auto Spawn(Arguments... arguments) -> decltype(kReal(arguments...)) {
  const SignalSet exposed = ExposeIgnoredSignals(kCandidates);
  if (exposed == 0) return kReal(arguments...);
  const auto result = kReal(arguments...);
  CoverIgnoredSignals(exposed);
  return result;
}

template <auto& kReal>
constexpr SpawnFunction* kPosixSpawn =
    Spawn<kReal, kEverySignal, pid_t*, const char*, const posix_spawn_file_actions_t*,
          const posix_spawnattr_t*, Words, Words>;

// system() lasts as long as its command, which is too long to do without the fault guard.
constexpr SignalSet kAllButFaults = ~(SetOf(SIGSEGV) | SetOf(SIGBUS));

enum class ListForm { kPlain, kSearchPath, kWithEnvironment };

// execl, execlp and execle.
template <ListForm kForm>
int ExecList(const char* file, const char* first, ...) {
  va_list rest;
  size_t count = 1;
  va_start(rest, first);
  for (const char* word = first; word != nullptr; word = va_arg(rest, const char*)) ++count;
  va_end(rest);

  auto** const words = static_cast<char**>(alloca(count * sizeof(char*)));
  words[0] = const_cast<char*>(first);
  va_start(rest, first);
  for (size_t i = 1; i < count; ++i) words[i] = va_arg(rest, char*);
  const Words environment = kForm == ListForm::kWithEnvironment ? va_arg(rest, Words) : environ;
  va_end(rest);
  return kForm == ListForm::kSearchPath ? Exec<real_execvp>(file, words)
                                        : Exec<real_execve>(file, words, environment);
}

bool AddCallback(Callback callback) {
  for (std::atomic<Callback>& slot : callbacks) {
    Callback known = nullptr;
    if (slot.compare_exchange_strong(known, callback) || known == callback) return true;
  }
  return false;
}

}  // namespace

Status HookExec(void (*callback)() noexcept) {
  if (!AddCallback(callback)) return Failure("cannot run more than four functions before exec");
  return HookExecAndSpawn();
}

SignalSet PrepareForExec() noexcept {
  if (InOwnProcess()) {
    const SavedErrno saved_errno;
    for (const std::atomic<Callback>& slot : callbacks) {
      if (const Callback callback = slot.load()) callback();
    }
  }
  return ExposeIgnoredSignals(kEverySignal);
}

Status HookExecAndSpawn() {
  if (exec_is_hooked.test_and_set()) return OkStatus();
  AdoptThisProcess();
  // libc's own calls among these bypass the hooks, so each needs one.
  constexpr auto kLibc = Hook::kInLibc;
  const std::array hooks = {
      Hook("execve", Exec<real_execve, const char*, Words, Words>, &real_execve, kLibc),
      Hook("execvpe", Exec<real_execvpe, const char*, Words, Words>, &real_execvpe, kLibc),
      Hook("execv", Exec<real_execv, const char*, Words>, &real_execv, kLibc),
      Hook("execvp", Exec<real_execvp, const char*, Words>, &real_execvp, kLibc),
      Hook("fexecve", Exec<real_fexecve, int, Words, Words>, &real_fexecve, kLibc),
      Hook("execveat", Exec<real_execveat, int, const char*, Words, Words, int>, &real_execveat,
           kLibc),
      Hook("execl", ExecList<ListForm::kPlain>, &real_list_form, kLibc),
      Hook("execlp", ExecList<ListForm::kSearchPath>, &real_list_form, kLibc),
      Hook("execle", ExecList<ListForm::kWithEnvironment>, &real_list_form, kLibc),
      Hook("posix_spawn", kPosixSpawn<real_posix_spawn>, &real_posix_spawn, kLibc),
      Hook("posix_spawnp", kPosixSpawn<real_posix_spawnp>, &real_posix_spawnp, kLibc),
      Hook("popen", Spawn<real_popen, kEverySignal, const char*, const char*>, &real_popen, kLibc),
      Hook("system", Spawn<real_system, kAllButFaults, const char*>, &real_system, kLibc),
  };
  return InstallHooks(hooks);
}

}  // namespace prof
