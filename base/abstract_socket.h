// Binds or connects a Unix socket to a name in the abstract namespace.
// Context: safe in a signal handler.
#pragma once

#include <absl/strings/string_view.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstddef>

namespace prof {

// `attach` is bind or connect. Returns 0 or an error.
inline int AttachToName(decltype(&connect) attach, int descriptor, absl::string_view name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t copied = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  const size_t length = offsetof(sockaddr_un, sun_path) + 1 + copied;
  return attach(descriptor, reinterpret_cast<sockaddr*>(&address), length) == 0 ? 0 : errno;
}

}  // namespace prof
