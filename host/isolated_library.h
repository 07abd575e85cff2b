// Loads a library such as libcurl where neither it nor what it uses can meet the host's symbols:
// in a namespace of the loader's, with a second libc. A host may export its own TLS library, zlib
// or malloc, and may use the system's OpenSSL in ways that we must not disturb.
// Context: never in a signal handler. Threads: one in a process at a time, and one of our own.
// A process has one such library, for good. A forked child shares it if the fork found it at rest.
#pragma once

#include <absl/functional/function_ref.h>

#include <span>

#include "base/environment.h"
#include "base/status.h"

namespace prof {

class IsolatedLibrary {
 public:
  // Takes the first of `files` that there is, and readies this thread for it. It sees only
  // `environment`. The error is ENOTSUP where libc cannot isolate it safely.
  static StatusOr<IsolatedLibrary> Open(std::span<const char* const> files,
                                        const Environment& environment);
  // Among the host's libraries instead. Fails if the host has one of `rivals`.
  static StatusOr<IsolatedLibrary> OpenShared(std::span<const char* const> files,
                                              std::span<const char* const> rivals);

  void* Find(const char* name) const;
  // Every use goes through one of these. A fork waits for the first, which must be brief.
  static void Run(absl::FunctionRef<void()> work);
  static void RunSlow(absl::FunctionRef<void()> work);

 private:
  explicit IsolatedLibrary(void* handle) : handle_(handle) {}

  void* handle_;
};

}  // namespace prof
