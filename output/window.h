// One window of time: its totals, its journal, and the files that it is to become.
// Context: waits on the disk; never in a signal handler. Threads: one at a time.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "output/file_pattern.h"
#include "output/journal.h"
#include "output/memory_journal.h"
#include "output/output_file.h"
#include "output/settings.h"
#include "profile/profile.h"

namespace prof {

struct Window {
  // One of its files.
  struct Part {
    // Holds the name until it is written. Null for a stream, for a journal, and after a failure.
    std::shared_ptr<OutputFile> file;
    bool is_counted = false;
  };

  explicit Window(size_t memory_limit, TimeAxis time_axis = TimeAxis::kNone)
      : profile(memory_limit, time_axis) {}

  // The file that has the name of this event's part, if any.
  const OutputFile* HolderOf(const std::string& event) const;
  bool HasWholeJournal() const { return journal && !journal->is_lost() && !journal->has_skipped(); }
  size_t bytes() const;

  // Kept whatever the format, since a dump may ask for another.
  Profile profile;
  // Empty if there is no file to write.
  std::optional<FileName> name;
  // As the pattern gave it. `name` may move to a folder for another user.
  std::string meant_path;
  // By EventView::event, which is empty for the only file.
  std::map<std::string, Part> parts;
  // Unless there is no file, or it is a stream.
  std::optional<Journal> journal;
  // The journal becomes the only file. Otherwise files are made from `profile`.
  bool is_journal_the_file = false;
  // In place of a journal, if there is no file and it has fitted so far.
  std::optional<MemoryJournal> in_memory;
  // See StakeOf: of all its batches, and of those that its files hold.
  Tallies stake{};
  Tallies published_stake{};
  bool is_up_to_date = false;
  bool was_handed_over_in_memory = false;
};

// A file to write, and what goes into it.
struct WindowTarget {
  FileName name;
  std::string event;
  std::optional<TextStyle> style;  // Empty for a stream or a reply, which takes every event.
  bool wants_jvm_chunks = true;    // If not, those that can still be left out are.
};

StatusOr<std::vector<WindowTarget>> TargetsOf(const Window& window, const OutputSettings& request,
                                              const FileName& name);
Status WriteWindow(const Window& window, const OutputSettings& request, const WindowTarget& target,
                   ByteSink sink);
// As gzipped JFR. Beyond `most_bytes` before that, it has only the totals.
std::string ZippedJfrOf(const Window& window, size_t most_bytes);

}  // namespace prof
