// The profiles in and below one folder, while agents add, rename and delete them.
// Context: allocates, and waits on the disk; never in a signal handler. Threads: any.
// It follows no symlink below the folder, and names each bad file once.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "base/log.h"
#include "cli/input/input_files.h"
#include "cli/input/selection.h"
#include "output/read/reader.h"

namespace prof {

struct WindowFile {
  std::string path;  // From the folder.
  FileIdentity identity;
  uint64_t size = 0;
  uint64_t stamp = 0;  // Changes when the file does.
  TimeRange time;
};

// A file, or the finished files that start in the same five minutes, or in the same hour.
struct Stretch {
  enum class Level : uint8_t { kFile, kBlock, kHour };

  Level level = Level::kFile;
  uint64_t id = 0;     // The same from one listing to the next.
  uint64_t stamp = 0;  // Changes when any of its files does.
  TimeRange time;
  std::vector<Stretch> parts;
  std::shared_ptr<const WindowFile> window;  // Of a file.
};

struct Listing {
  std::vector<Stretch> stretches;  // The hours in order, and then each unfinished file.
  uint64_t stamp = 0;
  size_t files = 0;
  TimeRange time;
};

class Folder {
 public:
  Folder(Descriptor folder, std::string path, Log& log)
      : folder_(std::move(folder)), path_(std::move(path)), log_(log) {}

  // Looks again, unless it has just done so.
  std::shared_ptr<const Listing> List();
  // Emits nothing of a file that has gone. Throws if the process is short of descriptors or memory.
  void Read(const WindowFile& window, const Selection& selection, BatchSink sink);

  // Once for as long as `path` is there. An empty one is the folder itself.
  void Warn(const std::string& path, absl::string_view message);
  size_t bad_files() const;

 private:
  using Windows = std::map<std::string, std::shared_ptr<const WindowFile>>;
  class FileLog;

  void Scan(const std::string& prefix, Windows& found);
  void Inspect(WindowFile& window);
  Descriptor Open(absl::string_view path) const;
  Descriptor Open(const WindowFile& window);

  const Descriptor folder_;
  const std::string path_;

  std::mutex listing_mutex_;
  Windows windows_;  // Also the unusable ones, which have no time.
  std::shared_ptr<const Listing> listing_;
  int64_t next_scan_ns_ = 0;

  mutable std::mutex log_mutex_;
  Log& log_;
  std::set<std::string> named_;
};

}  // namespace prof
