// Hooks on the functions that wait for a pthread mutex or rwlock. They stay for good, and do just
// what the originals do, except that they hand each call that must wait to one function.
// Context: installing takes the loader's locks; never in a signal handler. Threads: any.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>

#include "base/status.h"

namespace prof {

struct ContendedCall {
  uintptr_t lock;
  bool is_rwlock;
  uintptr_t function;              // The one that the host called.
  absl::FunctionRef<int()> block;  // Calls it.
};

// Returns the result of `block`, which it calls once. A cancelled thread unwinds through that call.
using ContentionHandler = int (*)(const ContendedCall& call);

// Idempotent.
Status InstallLockHooks();

// With null, as in a forked child, the hooks only pass calls on. Calls in progress go on as before.
void SetContentionHandler(ContentionHandler handler) noexcept;

}  // namespace prof
