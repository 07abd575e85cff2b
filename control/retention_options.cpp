#include "control/retention_options.h"

#include <absl/strings/str_cat.h>

#include "base/units.h"
#include "control/option_values.h"

namespace prof {
namespace {

// The help states these, and a test holds it to them.
constexpr uint32_t kMostKept = 1000000;
constexpr uint64_t kLeastMaxSize = uint64_t{1} << 10;

}  // namespace

Applied SetKeep(absl::string_view value, Draft& draft) {
  const StatusOr<uint32_t> windows = ParseCount(value, 1, kMostKept);
  if (!windows.ok()) return windows.status();
  draft.config.retention.windows = *windows;
  return absl::StrCat(*windows);
}

// A bare number is bytes, so a small one is a unit forgotten, which would cost every file.
Applied SetMaxSize(absl::string_view value, Draft& draft) {
  const StatusOr<uint64_t> bytes = ParseSize(value);
  if (!bytes.ok()) return bytes.status();
  if (*bytes < kLeastMaxSize) {
    return Failure(
        absl::StrCat("must be at least ", FormatSize(kLeastMaxSize), "; write a unit, as in 500m"));
  }
  draft.config.retention.bytes = *bytes;
  return FormatSize(*bytes);
}

// Whoever writes maxage=7 may mean days, so a bare number is not taken for seconds.
Applied SetMaxAge(absl::string_view value, Draft& draft) {
  const StatusOr<int64_t> nanos = ParseDuration(value, kSecond);
  if (!nanos.ok()) return nanos.status();
  if (value.find_first_not_of("+.0123456789 \t") == value.npos) {
    return Failure("needs a unit, as in 12h or 7d");
  }
  const StatusOr<Deadline> age = ParseDeadline(value, kSecond);
  if (!age.ok()) return age.status();
  draft.config.retention.age_ns = age->nanos;
  return FormatDuration(age->nanos);
}

}  // namespace prof
