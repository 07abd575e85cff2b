#include "base/status.h"

#include <absl/strings/str_cat.h>

#include <system_error>

namespace prof {

Status ErrnoToStatus(int error, absl::string_view what) {
  if (error == 0) return OkStatus();
  return Status(absl::StrCat(what, ": ", std::generic_category().message(error)), error);
}

}  // namespace prof
