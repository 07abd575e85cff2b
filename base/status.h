// Success, or a message that says what went wrong; and a value or such a message.
// Context: allocates; never in a signal handler.
// Not Abseil's, which Debian builds in a way that cannot link into a shared library.
#pragma once

#include <absl/strings/string_view.h>

#include <optional>
#include <string>
#include <type_traits>
#include <utility>

namespace prof {

class [[nodiscard]] Status {
 public:
  Status() = default;
  // `error` is an errno value, for callers that tell one cause from another; 0 if none fits.
  explicit Status(absl::string_view message, int error = 0)
      : message_(message), error_(error), ok_(false) {}

  bool ok() const { return ok_; }
  const std::string& message() const { return message_; }
  int error() const { return error_; }

  // Keeps the first failure.
  void Update(const Status& other) {
    if (ok_) *this = other;
  }
  void IgnoreError() const {}

 private:
  std::string message_;
  int error_ = 0;
  bool ok_ = true;
};

inline Status OkStatus() { return {}; }
inline Status Failure(absl::string_view message) { return Status(message); }
// "what: Permission denied", or success if `error` is 0.
Status ErrnoToStatus(int error, absl::string_view what);

template <typename T>
class [[nodiscard]] StatusOr {
 public:
  StatusOr() : status_("no value") {}
  StatusOr(Status failure) : status_(std::move(failure)) {}
  template <typename From = T>
    requires(std::is_convertible_v<From, T> && !std::is_same_v<std::decay_t<From>, StatusOr>)
  StatusOr(From&& value) : value_(std::in_place, std::forward<From>(value)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  T&& operator*() && { return *std::move(value_); }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }
  T value_or(T fallback) const { return value_.value_or(std::move(fallback)); }

 private:
  Status status_;
  std::optional<T> value_;
};

}  // namespace prof
