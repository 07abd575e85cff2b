#include "host/exec_hook.h"

#include <alloca.h>
#include <unistd.h>

#include <array>
#include <cstdarg>

#include "base/saved_errno.h"
#include "host/hooks.h"

namespace prof {
namespace {

using Words = char* const*;

void (*before_exec)() noexcept = nullptr;
constinit pid_t owner_pid = 0;

int (*real_execve)(const char*, Words, Words) = nullptr;
int (*real_execvpe)(const char*, Words, Words) = nullptr;
int (*real_execv)(const char*, Words) = nullptr;
int (*real_execvp)(const char*, Words) = nullptr;
int (*real_fexecve)(int, Words, Words) = nullptr;
int (*real_execveat)(int, const char*, Words, Words, int) = nullptr;
int (*real_list_form)(const char*, const char*, ...) = nullptr;  // Never called.

template <auto& kReal, typename... Arguments>
int Exec(Arguments... arguments) {
  if (getpid() == owner_pid) {
    const SavedErrno saved_errno;
    before_exec();
  }
  return kReal(arguments...);
}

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

}  // namespace

Status HookExec(void (*callback)() noexcept) {
  if (before_exec != nullptr) return OkStatus();
  before_exec = callback;
  owner_pid = getpid();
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
  };
  return InstallHooks(hooks);
}

}  // namespace prof
