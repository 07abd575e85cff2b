#include "host/fork.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstring>

#include "host/thread_registry.h"

// The linker defines these two around the section.
extern "C" [[gnu::visibility("hidden")]] char wiped_begin[] asm("__start_prof_wiped_at_fork");
extern "C" [[gnu::visibility("hidden")]] char wiped_end[] asm("__stop_prof_wiped_at_fork");

namespace prof {
namespace {

PROF_WIPED_AT_FORK std::atomic<pid_t> own_pid{0};
constinit std::atomic_flag wipes_children;

void Wipe() {
  memset(wiped_begin, 0, wiped_end - wiped_begin);
  ForgetCurrentTid();
}

}  // namespace

void AdoptThisProcess() noexcept {
  if (!wipes_children.test_and_set()) pthread_atfork(nullptr, nullptr, Wipe);
  own_pid.store(getpid());
}

void DisownThisProcess() noexcept { own_pid.store(0); }

bool InOwnProcess() noexcept {
  const pid_t own = own_pid.load();
  return own != 0 && getpid() == own;
}

}  // namespace prof
