#include "host/thread_hook.h"

#include <pthread.h>

#include <array>
#include <atomic>

#include "base/saved_errno.h"
#include "host/fork.h"
#include "host/hooks.h"
#include "host/signal_stack.h"

namespace prof {
namespace {

using ThreadMain = void* (*)(void*);

// Carries the host's function to its new thread. Not on the heap: a first call of free would give
// the thread a malloc arena that it might never have needed.
struct Launch {
  std::atomic<bool> in_use;
  ThreadMain main;
  void* argument;
  void* signal_stack;
};

constinit std::array<Launch, 1024> launches{};
constinit std::atomic<uint32_t> next_launch{0};
PROF_WIPED_AT_FORK ThreadRegistry* registry = nullptr;
constinit pthread_key_t exit_key = 0;
int (*real_pthread_create)(pthread_t*, const pthread_attr_t*, ThreadMain, void*) = nullptr;

bool IsWatching() { return registry != nullptr && InOwnProcess(); }

Launch* ReserveLaunch() {
  for (size_t tries = 0; tries < launches.size(); ++tries) {
    Launch& launch = launches[next_launch.fetch_add(1) % launches.size()];
    if (!launch.in_use.exchange(true)) return &launch;
  }
  return nullptr;
}

void OnThreadExit(void* /*value*/) {
  if (!IsWatching()) return;
  const SavedErrno saved_errno;
  registry->LeaveCurrent();
  CloseSignalStack();
}

[[gnu::noinline]] void Enter(void* signal_stack) noexcept {
  const SavedErrno saved_errno;
  OpenSignalStack(signal_stack);
  registry->EnterCurrent();
  pthread_setspecific(exit_key, registry);
}

// Has nothing to clean up, so that pthread_exit can unwind through it, and ends in a tail call, so
// that it is in no stack.
void* StartThread(void* reserved) {
  Launch& launch = *static_cast<Launch*>(reserved);
  const ThreadMain main = launch.main;
  void* const argument = launch.argument;
  void* const signal_stack = launch.signal_stack;
  launch.in_use.store(false);
  Enter(signal_stack);
  return main(argument);
}

int HookedPthreadCreate(pthread_t* thread, const pthread_attr_t* attributes, ThreadMain main,
                        void* argument) {
  Launch* const launch = IsWatching() ? ReserveLaunch() : nullptr;
  if (launch == nullptr) return real_pthread_create(thread, attributes, main, argument);
  launch->main = main;
  launch->argument = argument;
  launch->signal_stack = ReserveSignalStack();
  const int error = real_pthread_create(thread, attributes, StartThread, launch);
  if (error != 0) {
    ReleaseSignalStack(launch->signal_stack);
    launch->in_use.store(false);
  }
  return error;
}

}  // namespace

Status HookThreadCreation(ThreadRegistry& threads) {
  registry = &threads;
  AdoptThisProcess();
  if (real_pthread_create != nullptr) return OkStatus();
  if (const int error = pthread_key_create(&exit_key, OnThreadExit); error != 0) {
    return ErrnoToStatus(error, "cannot create a thread key");
  }
  const Hook hook("pthread_create", HookedPthreadCreate, &real_pthread_create);
  return InstallHooks({&hook, 1});
}

}  // namespace prof
