// Where a process's files go once it has become a user who cannot write to their folder.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/str_cat.h>
#include <absl/strings/string_view.h>
#include <absl/strings/strip.h>
#include <sys/types.h>

#include <string>

namespace prof {

// "/a/user-33" for "/a". It is used only if it exists and belongs to that user.
inline std::string FolderForUser(absl::string_view folder, uid_t uid) {
  return absl::StrCat(absl::StripSuffix(folder, "/"), "/user-", uid);
}

}  // namespace prof
