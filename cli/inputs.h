// The files and folders that a command reads, and the part of them that the user has selected.
// Context: allocates, and waits on the disk; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>
#include <absl/time/time.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/log.h"
#include "base/status.h"
#include "cli/command.h"
#include "output/read/reader.h"
#include "output/settings.h"

namespace prof {

inline constexpr Flag kSelectionFlags[] = {
    {"event", 'e', "EVENT", "Only these events, such as cpu, wall, alloc, live or lock"},
    {"from", 0, "TIME", "Start here: 14:05, 2026-03-01T14:05:30, or -10m from the inputs' end"},
    {"to", 0, "TIME", "End here"},
    {"thread", 0, "THREAD", "Only these threads: an id, or a name with * at either end"},
    {"process", 0, "PROCESS", "Only these processes: a pid, or a program's name"},
    {"label", 0, "KEY=VALUE", "Only samples with this label"},
};

// Since the epoch; the end is not part of it.
struct TimeRange {
  int64_t start_ns = INT64_MIN;
  int64_t end_ns = INT64_MAX;
};

// An empty list keeps everything.
struct Selection {
  std::vector<std::string> events;
  TimeRange time;
  std::vector<std::string> threads;
  std::vector<std::string> processes;
  Labels labels;
  TextStyle style;  // Its include and exclude, and the spelling that they match against.
};

class Inputs {
 public:
  // A folder stands for the profiles in it and below it, unfinished ones too. Warns of each path
  // that gives none, and fails if all do.
  static StatusOr<Inputs> Find(const std::vector<std::string>& paths, Log& log);

  // What the files cover, as far as that is known.
  TimeRange time() const;
  // "14:05" is the latest such time in or near time(); "-10m" counts back from its end.
  StatusOr<int64_t> ParseTime(absl::string_view text, absl::TimeZone zone) const;
  // From kSelectionFlags and kStyleFlags.
  StatusOr<Selection> Select(const Arguments& arguments, absl::TimeZone zone) const;

  // Emits the selected samples, file by file in order of time, with each batch's time cut to the
  // selection. Names each bad file in a warning, once. On failure it has said why, for an empty
  // selection with what the inputs do cover, and returns kNoInput or kNoSamples.
  ExitCode Read(const Selection& selection, BatchSink sink, Log& log);
};

}  // namespace prof
