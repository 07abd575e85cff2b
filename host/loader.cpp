#include "host/loader.h"

#include <absl/cleanup/cleanup.h>
#include <pthread.h>

#include <mutex>
#include <utility>

#include "base/clock.h"

namespace prof {
namespace {

// glibc does not reset the lock of dl_iterate_phdr in a forked child, whose next dlopen or C++
// exception would then hang. So a fork waits until we are not holding it.
pthread_rwlock_t fork_gate = PTHREAD_RWLOCK_INITIALIZER;
thread_local bool holds_fork_gate = false;

void BeforeFork() {
  // Bounded, because the forking thread may itself hold a lock that a walk is waiting for.
  const timespec deadline = ToTimespec(EpochNanos() + 200 * kMillisecond);
  holds_fork_gate = pthread_rwlock_timedwrlock(&fork_gate, &deadline) == 0;
}

void AfterForkInParent() {
  if (holds_fork_gate) pthread_rwlock_unlock(&fork_gate);
}

void AfterForkInChild() { pthread_rwlock_init(&fork_gate, nullptr); }

#ifdef __GLIBC__
dl_phdr_info NamedAsByGlibc(dl_phdr_info object, bool /*is_first*/) { return object; }
#else
// musl gives the program a name, and the vDSO none.
dl_phdr_info NamedAsByGlibc(dl_phdr_info object, bool is_first) {
  if (is_first) {
    object.dlpi_name = "";
  } else if (object.dlpi_name == nullptr || *object.dlpi_name == '\0') {
    object.dlpi_name = "linux-vdso.so.1";
  }
  return object;
}
#endif

}  // namespace

void WhileForksWait(absl::FunctionRef<void()> work) {
  static std::once_flag registered;
  std::call_once(registered, pthread_atfork, BeforeFork, AfterForkInParent, AfterForkInChild);

  // Fails only on the forking thread itself, inside one of the host's fork handlers.
  const bool locked = pthread_rwlock_rdlock(&fork_gate) == 0;
  const absl::Cleanup unlock = [locked] {
    if (locked) pthread_rwlock_unlock(&fork_gate);
  };
  work();
}

void ForEachLoadedObject(absl::FunctionRef<bool(const dl_phdr_info&)> visit) {
  bool is_first = true;
  auto visit_named = [&](const dl_phdr_info& object) {
    return visit(NamedAsByGlibc(object, std::exchange(is_first, false)));
  };
  WhileForksWait([&] {
    dl_iterate_phdr(
        [](dl_phdr_info* object, size_t /*size*/, void* argument) {
          return (*static_cast<decltype(visit_named)*>(argument))(*object) ? 0 : 1;
        },
        &visit_named);
  });
}

uint64_t LoaderGeneration() {
  uint64_t generation = 0;
  ForEachLoadedObject([&](const dl_phdr_info& object) {
    generation = object.dlpi_adds + object.dlpi_subs;
    return false;
  });
  return generation;
}

}  // namespace prof
