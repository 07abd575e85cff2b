// What a journal says of its window, and which finished files hold that window too.
// Context: allocates, and waits on the disk; never in a signal handler.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace prof {

struct JournalFacts {
  // The name that it is to have, and its start. A journal that was being moved has a copy.
  using WindowKey = std::pair<std::string, int64_t>;

  WindowKey window;
  uint64_t size = 0;
  std::string format;  // That the window was to be written in.
  // Made from it, by a dump or just before its writer ended. They hold nothing that it lacks.
  std::vector<std::string> lesser_files;
  // Empty, unless a finished JFR file holds more of the window than the journal does.
  std::string longer_file;
};

// `readable_path` is where the journal `path` can be read now. Nothing if it is not JFR.
std::optional<JournalFacts> InspectJournal(const std::string& path,
                                           const std::string& readable_path);

}  // namespace prof
