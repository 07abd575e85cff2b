// Repeats a system call that a signal has interrupted. Context: safe in a signal handler.
#pragma once

#include <cerrno>

namespace prof {

template <typename Call>
auto RetryOnSignal(Call call) {
  auto result = call();
  while (result == -1 && errno == EINTR) result = call();
  return result;
}

}  // namespace prof
