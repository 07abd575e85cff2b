// Leaves errno as the host had it. Context: safe in a signal handler.
#pragma once

#include <cerrno>

namespace prof {

class SavedErrno {
 public:
  SavedErrno() noexcept = default;
  SavedErrno(const SavedErrno&) = delete;
  SavedErrno& operator=(const SavedErrno&) = delete;
  ~SavedErrno() { errno = value_; }

 private:
  int value_ = errno;
};

}  // namespace prof
