#include "host/hooks.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <dlfcn.h>

#include <cstring>
#include <mutex>
#include <vector>

#include "host/dynamic_object.h"
#include "host/fork.h"
#include "host/loader.h"

namespace prof {
namespace {

// Two writers could make a page read-only under each other.
PROF_WIPED_AT_FORK std::mutex patch_mutex;

void SetOriginal(const Hook& hook, uintptr_t address) {
  memcpy(hook.original, &address, sizeof address);
}

bool IsLeftAlone(const DynamicObject& caller, const Hook& hook, uintptr_t original) {
  return hook.definition == Hook::kFirstFromOutside && caller.Contains(original) &&
         !caller.IsLibc();
}

bool IsThisLibrary(const DynamicObject& object) {
  return object.Contains(reinterpret_cast<uintptr_t>(&patch_mutex));
}

// Before glibc 2.34, libpthread has its own sigaction, sigwait and others, which the host calls if
// that library comes first.
bool IsLibpthread(const DynamicObject& object) {
  return absl::StartsWith(object.file_name(), "libpthread.so");
}

// Sets `original` if this object has the definition. False if its symbol could not be changed.
bool RedirectDefinition(const DynamicObject& object, const Hook& hook, uintptr_t& original) {
  if (hook.definition == Hook::kInLibc && !object.IsLibc() && !IsLibpthread(object)) return true;
  original = object.Function(hook.name);
  // A child that was forked halfway through an installation begins it again.
  if (original == 0 || original == hook.replacement) return true;
  SetOriginal(hook, original);

  bool redirected = true;
  if (IsLeftAlone(object, hook, original)) {
    // Bound now, or the loader would bind a lazy call to the hook.
    object.ForEachImport([&](const char* name, uintptr_t& slot) {
      if (slot != original && object.Contains(slot) && strcmp(name, hook.name) == 0) {
        redirected &= object.Overwrite(slot, original);
      }
    });
  }
  object.ForEachDefinition(hook.name, [&](ElfW(Sym) & symbol, bool /*is_default*/) {
    // An older version with code of its own may behave differently, so it is left alone.
    if (object.bias() + symbol.st_value != original) return;
    redirected &= object.Overwrite(symbol.st_value, hook.replacement - object.bias());
  });
  return redirected;
}

// That libpthread also keeps a fork and a system for old programs. They do what libc's do, and the
// loader binds every program to them. Sets `twin` if there is one. False as above.
bool RedirectTwin(const DynamicObject& object, const Hook& hook, uintptr_t& twin) {
  if (!IsLibpthread(object) || object.Function(hook.name) != 0) return true;
  bool redirected = true;
  object.ForEachDefinition(hook.name, [&](ElfW(Sym) & symbol, bool /*is_default*/) {
    twin = object.bias() + symbol.st_value;
    redirected &= object.Overwrite(symbol.st_value, hook.replacement - object.bias());
  });
  return redirected;
}

// dladdr takes the lock that dlopen holds. Afterwards, any library that is still being relocated
// began after the symbols changed, has no import to patch, and so is never touched.
void AwaitLoadsInProgress() {
  Dl_info unused;
  dladdr(nullptr, &unused);
}

}  // namespace

Status InstallHooks(std::span<const Hook> hooks) {
  std::vector<uintptr_t> originals(hooks.size());
  std::vector<uintptr_t> twins(hooks.size());
  const char* refused = nullptr;
  {
    const std::lock_guard lock(patch_mutex);
    ForEachLoadedObject([&](const dl_phdr_info& info) {
      const DynamicObject object(info);
      for (size_t i = 0; i < hooks.size(); ++i) {
        if (originals[i] == 0 && !RedirectDefinition(object, hooks[i], originals[i])) {
          refused = hooks[i].name;
        }
      }
      return true;
    });
    // Only now, when each hook has its original.
    ForEachLoadedObject([&](const dl_phdr_info& info) {
      const DynamicObject object(info);
      for (size_t i = 0; i < hooks.size(); ++i) {
        if (originals[i] != 0 && !RedirectTwin(object, hooks[i], twins[i])) refused = hooks[i].name;
      }
      return true;
    });
  }
  AwaitLoadsInProgress();

  const std::lock_guard lock(patch_mutex);
  ForEachLoadedObject([&](const dl_phdr_info& info) {
    const DynamicObject object(info);
    if (IsThisLibrary(object)) return true;
    object.ForEachImport([&](const char* name, uintptr_t& slot) {
      for (size_t i = 0; i < hooks.size(); ++i) {
        if ((slot == originals[i] || slot == twins[i]) && slot != 0 &&
            strcmp(name, hooks[i].name) == 0 && !IsLeftAlone(object, hooks[i], slot) &&
            !object.Overwrite(slot, hooks[i].replacement)) {
          refused = hooks[i].name;
        }
      }
    });
    return true;
  });
  if (refused == nullptr) return OkStatus();
  return Failure(
      absl::StrCat("cannot hook every call of ", refused, ": the system refuses mprotect"));
}

bool HookCallsFrom(absl::string_view library, const Hook& hook) {
  const uintptr_t original = FindFunction(hook.name);
  if (original == 0) return false;
  SetOriginal(hook, original);

  bool hooked = false;
  const std::lock_guard lock(patch_mutex);
  ForEachLoadedObject([&](const dl_phdr_info& info) {
    const DynamicObject object(info);
    if (object.file_name() != library) return true;
    object.ForEachImport([&](const char* name, uintptr_t& slot) {
      if (strcmp(name, hook.name) == 0) hooked |= object.Overwrite(slot, hook.replacement);
    });
    return false;
  });
  return hooked;
}

}  // namespace prof
