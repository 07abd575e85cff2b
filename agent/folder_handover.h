// Gives a user whom root is about to become a place for that process's profiles.
// Context: waits on the disk, and needs private descriptors; never in a signal handler.
#pragma once

#include <sys/types.h>

#include <string>

#include "output/settings.h"

namespace prof {

// Unless the user may write to the pattern's folder, creates FolderForUser() in it, and so widens
// nobody's rights over what is there. After a failure the writer finds another place, and says so.
void PrepareFolderForUser(const std::string& pattern, const Surroundings& surroundings, uid_t user);

}  // namespace prof
