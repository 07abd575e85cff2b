// The private folder in which the JVM hands us its chunks. A file that is taken from it is mapped
// and deleted, so that it takes no memory and is gone however the process ends.
// Context: waits on the disk; never in a signal handler. Threads: one, but Remove is for any.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "output/jfr/jvm_chunks.h"

namespace prof {

class ChunkFolder {
 public:
  ChunkFolder(const std::string& parent, std::vector<std::string> left_out);

  // Does nothing if it is there and ours.
  Status Create() const;
  void Remove() const;

  // The only two files in it.
  std::string cut_path() const { return path_ + "/cut.jfr"; }
  std::string exit_path() const { return path_ + "/exit.jfr"; }

  // Adds the whole chunks of a file, if it exists, but for those that were taken before. Fails
  // while too many of them are still held.
  Status Take(const std::string& path, JvmChunks& chunks);

 private:
  struct Held {
    std::atomic<uint64_t> bytes{0};
    std::atomic<uint32_t> files{0};
  };
  class Mapping;

  const std::string path_;
  const std::shared_ptr<const std::vector<std::string>> left_out_;
  const std::shared_ptr<Held> held_ = std::make_shared<Held>();
  std::optional<uint64_t> last_start_ticks_;
};

}  // namespace prof
