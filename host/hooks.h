// Redirects the host's calls of a library function to one of ours, however we were loaded.
// Context: installing takes the loader's locks; never in a signal handler. Threads: any.
//
// A hook changes the function's entry in its library's dynamic symbol table, so that the loader
// itself binds lazy calls and later libraries to us, and then every import that is already bound.
// Hooks stay for good. They miss calls within the defining library that bypass its import table,
// and calls through a pointer that the host copied earlier. Our own calls are never redirected.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <span>

#include "base/status.h"

namespace prof {

struct Hook {
  enum Definition : uint8_t {
    kFirst,   // The one that the host calls, which may be jemalloc's, say.
    kInLibc,  // The one underneath all wrappers.
    // As kFirst, but unless libc defines it, the defining library's own calls stay unhooked.
    kFirstFromOutside,
  };

  // `*original_out` gets the real function before anything can call `replacement_in`.
  template <typename Function>
  Hook(const char* name_in, Function* replacement_in, Function** original_out,
       Definition definition_in = kFirst)
      : name(name_in),
        replacement(reinterpret_cast<uintptr_t>(replacement_in)),
        original(static_cast<void*>(original_out)),
        definition(definition_in) {}

  const char* name;
  uintptr_t replacement;
  void* original;
  Definition definition;
};

// Install each hook once only. A function that nothing defines is passed over, and its original
// stays null. After an error the hooks see some calls but not all.
Status InstallHooks(std::span<const Hook> hooks);

// Redirects one library's calls alone. False if it is not loaded, or makes no such call.
bool HookCallsFrom(absl::string_view library, const Hook& hook);

}  // namespace prof
