// Finds the files that paths stand for, each once, while an agent renames and deletes them.
// Context: allocates, and waits on the disk; never in a signal handler.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/log.h"
#include "cli/input/times.h"
#include "output/files.h"

namespace prof {

struct FileIdentity {
  dev_t device = 0;
  ino_t inode = 0;

  friend auto operator<=>(const FileIdentity&, const FileIdentity&) = default;
};
// Of what the path leads to, if anything.
std::optional<FileIdentity> IdentityOf(const std::string& path);

// "a/x.jfr" for "a/.x.jfr.part" or "a/.x.jfr.journal.part", and empty for a finished file.
std::string FinishedPathOf(absl::string_view path);
// Whether it has the name of a journal that no rename will finish.
bool IsSeparateJournal(absl::string_view path);
// Whether a file of this name in a folder is taken for a profile.
bool IsProfileName(absl::string_view name);
// Everything, if the file does not say or cannot be read.
TimeRange TimeOfProfile(const std::string& path);

struct InputFile {
  std::string path;  // As the user would write it.
  FileIdentity identity;
  bool is_named = false;  // By the user, rather than found in a folder.
  // Keeps an unfinished file within reach when it is renamed, and holds what a pipe gave.
  std::shared_ptr<const Descriptor> held;
  TimeRange time;  // Everything, if it is not known.

  // Where it can be read now.
  std::string ReadablePath() const;
};

// In order of time, with those that have none last. Warns of each path that gives no file.
std::vector<InputFile> FindInputFiles(const std::vector<std::string>& paths, Log& log);

}  // namespace prof
