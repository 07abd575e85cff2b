// Finds the files that libprof has written under a pattern, and says how old they are.
// Context: waits on the disk; never in a signal handler. Threads: one at a time.
#pragma once

#include <absl/functional/function_ref.h>
#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/hash_map.h"
#include "base/log.h"
#include "base/status.h"
#include "output/name_shape.h"
#include "output/settings.h"

namespace prof {

// A finished file, or what a dead process left under a temporary name.
struct StoredFile {
  std::string path;
  uint64_t window = 0;    // The same for the files of one window.
  uint64_t identity = 0;  // Changes if the file is replaced or written to.
  uint64_t size = 0;
  int64_t modified_ns = 0;
  int64_t boot_ns = 0;  // When it was written, by BootNanos.
};

class PatternFiles {
 public:
  // `settings` as returned by ResolveOutput, with a file.
  PatternFiles(const OutputSettings& settings, const Surroundings& surroundings, Log& log);
  // Those of every program, under the default pattern.
  static PatternFiles OfDefaultFolder(Log& log) { return PatternFiles(log); }

  // Comes first. From the place of a file that has just been begun or finished, learns where to
  // look and what time it is there. True if that is a new place.
  bool LookAround(const std::string& path);
  // For a file that this process has just finished.
  std::optional<StoredFile> Adopt(const std::string& path);
  // Returns the work that it took, as a number of files.
  uint64_t ForEach(absl::FunctionRef<void(StoredFile)> visit);
  // False if it had already gone, or has been replaced.
  StatusOr<bool> Delete(const StoredFile& file) const;

 private:
  struct Listing;

  explicit PatternFiles(Log& log) : log_(log) {}

  bool FitsFolders(absl::string_view folder) const;
  void List(const std::string& folder, size_t depth, Listing& listing);
  void NoteIfReceipt(absl::string_view name);
  std::optional<std::string> WindowOf(absl::string_view name) const;
  std::optional<std::string> WindowOfTemporary(absl::string_view name) const;
  std::optional<StoredFile> Inspect(const std::string& path, const std::string& window,
                                    bool is_temporary) const;
  int64_t BootTimeOf(int64_t modified_ns) const;

  Log& log_;
  // The pattern: fixed folders, then folders from the first that varies, then the file's name.
  std::string root_;
  std::vector<NameShape> folders_;
  std::optional<NameShape> name_;  // Empty for any default name.
  bool by_event_ = false;

  // Where files are going: `root_` and all of `folders_`, or some other folder and none.
  std::string top_;
  size_t depth_ = 0;

  // The file system's clock less BootNanos, at the first look and at the latest.
  int64_t first_offset_ns_ = 0;
  int64_t offset_ns_ = 0;
  int64_t first_look_ns_ = 0;

  // Where files take no mark: when this process wrote each of its own, by identity.
  HashMap<uint64_t, int64_t> unmarked_;
  // The ends of the receipts' names that have been seen: one for each backend.
  std::set<std::string> receipt_suffixes_;
  bool takes_marks_ = true;
  bool has_warned_ = false;
};

}  // namespace prof
