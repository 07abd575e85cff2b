#include "host/isolated_library.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <clocale>
#include <cstring>

#include "host/loader.h"

namespace prof {
namespace {

// OpenSSL takes seven.
constexpr size_t kThreadKeys = 12;

// A forked child keeps these.
struct Namespace {
  void* libc;
  void* library;
  std::array<pthread_key_t, kThreadKeys> keys;
  bool has_keys;
};
constinit Namespace isolated{};
// Not 0 while no thread uses it, if a fork came in the midst of a use.
constinit std::atomic<int> uses{0};

Status LoaderError() { return Failure(absl::NullSafeStringView(dlerror())); }

StatusOr<void*> OpenFirst(std::span<const char* const> files,
                          absl::FunctionRef<void*(const char*)> open) {
  Status status;
  for (const char* file : files) {
    if (void* const handle = open(file)) return handle;
    status.Update(LoaderError());
  }
  return status;
}

#ifdef LM_ID_NEWLM

template <typename Function>
Function* InOtherLibc(Function* /*like*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(isolated.libc, name));
}

// Both libcs keep their keys' values in the same slots of a thread, and each numbers its keys from
// 0. So the other one is left only with numbers that ours has set aside.
Status ShareOutThreadKeys() {
  for (pthread_key_t& key : isolated.keys) {
    const int error = isolated.has_keys ? 0 : pthread_key_create(&key, nullptr);
    if (error != 0) return ErrnoToStatus(error, "cannot create a thread key");
  }
  isolated.has_keys = true;
  auto* const create = InOtherLibc(pthread_key_create, "pthread_key_create");
  for (pthread_key_t unused = 0; create(&unused, nullptr) == 0;) {
  }
  for (const pthread_key_t key : isolated.keys)
    InOtherLibc(pthread_key_delete, "pthread_key_delete")(key);
  return OkStatus();
}

// It would otherwise go on reading an array that the host may free.
void GiveEnvironment(const Environment& environment) {
  auto* const entries = new char*[environment.size() + 1]();
  size_t count = 0;
  for (const auto& [name, value] : environment) {
    entries[count++] = strdup(absl::StrCat(name, "=", value).c_str());
  }
  *static_cast<char***>(dlsym(isolated.libc, "environ")) = entries;
}

Status LoadLibc(const Environment& environment) {
  // Before 2.34, a second libpthread takes over the signals and the thread lists of the first.
  if (dlvsym(RTLD_DEFAULT, "pthread_create", "GLIBC_2.34") == nullptr) {
    dlerror();
    return Status("glibc is older than 2.34", ENOTSUP);
  }
  isolated.libc = dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW);
  if (isolated.libc == nullptr) return LoaderError();
  // It never learns that a thread has ended, and would keep a heap for each.
  InOtherLibc(mallopt, "mallopt")(M_ARENA_MAX, 1);
  GiveEnvironment(environment);
  Status status = ShareOutThreadKeys();
  if (!status.ok()) isolated.libc = nullptr;
  return status;
}

void ReadyThisThread() {
  // Sets the thread's tables for isalpha and its kin.
  InOtherLibc(uselocale, "uselocale")(LC_GLOBAL_LOCALE);
  // Our libc frees the slots when the thread ends, so it must be the one to allocate them.
  for (const pthread_key_t key : isolated.keys) {
    pthread_setspecific(key, &isolated);
    pthread_setspecific(key, nullptr);
  }
}

Status Load(std::span<const char* const> files, const Environment& environment) {
  if (isolated.libc == nullptr) {
    if (Status status = LoadLibc(environment); !status.ok()) return status;
  }
  ReadyThisThread();
  if (isolated.library != nullptr) return OkStatus();
  Lmid_t space = 0;
  if (dlinfo(isolated.libc, RTLD_DI_LMID, &space) != 0) return LoaderError();
  const StatusOr<void*> library =
      OpenFirst(files, [&](const char* file) { return dlmopen(space, file, RTLD_NOW); });
  isolated.library = library.value_or(nullptr);
  return library.status();
}

#else

Status Load(std::span<const char* const> /*files*/, const Environment& /*environment*/) {
  return Status("this libc has no dlmopen", ENOTSUP);
}

#endif

}  // namespace

StatusOr<IsolatedLibrary> IsolatedLibrary::Open(std::span<const char* const> files,
                                                const Environment& environment) {
  if (uses.load() != 0) isolated.libc = isolated.library = nullptr;
  Status status;
  Run([&] { status = Load(files, environment); });
  if (!status.ok()) return status;
  uses.store(0);
  return IsolatedLibrary(isolated.library);
}

StatusOr<IsolatedLibrary> IsolatedLibrary::OpenShared(std::span<const char* const> files,
                                                      std::span<const char* const> rivals) {
  if (uses.load() != 0) return Failure("this process was forked while its parent was using it");
  for (const char* rival : rivals) {
    if (dlsym(RTLD_DEFAULT, rival) == nullptr) continue;
    return Failure(absl::StrCat("the program has a ", rival, " of its own"));
  }
  StatusOr<void*> handle;
  Run([&] { handle = OpenFirst(files, [](const char* file) { return dlopen(file, RTLD_NOW); }); });
  if (!handle.ok()) return handle.status();
  return IsolatedLibrary(*handle);
}

void* IsolatedLibrary::Find(const char* name) const {
  void* found = nullptr;
  Run([&] { found = dlsym(handle_, name); });
  return found;
}

void IsolatedLibrary::Run(absl::FunctionRef<void()> work) {
  WhileForksWait([&] { RunSlow(work); });
}

void IsolatedLibrary::RunSlow(absl::FunctionRef<void()> work) {
  ++uses;
  const absl::Cleanup done = [] { --uses; };
  work();
}

}  // namespace prof
