// The files and folders that a command reads, and the part of them that the user has selected.
// Context: allocates, and waits on the disk; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>
#include <absl/time/time.h>

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "base/log.h"
#include "base/status.h"
#include "cli/command.h"
#include "cli/input/input_files.h"
#include "cli/input/selection.h"
#include "output/read/reader.h"

namespace prof {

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

  // Leaves out what an earlier run wrote as `output` in a folder of inputs. Such a file is told
  // from an input by its suffix, which no other has.
  void LeaveOutResults(const std::string& output, Log& log);
  // Whether `path` leads to one of the files.
  bool Has(const std::string& path) const;

  // Emits the selected samples, file by file in order of time, with each batch's time cut to the
  // selection; and last, each process's latest snapshot in it. Names each bad file in a warning,
  // once. On failure it has said why, for an empty selection with what the inputs do cover, and
  // returns kNoInput or kNoSamples.
  ExitCode Read(const Selection& selection, BatchSink sink, Log& log);

 private:
  class Reading;

  void WarnOfMixedFolders(Log& log);
  bool IsReplacedByAnother(const InputFile& file) const;

  std::vector<InputFile> files_;
  std::set<std::string> warnings_;  // Those that have been given.
};

}  // namespace prof
