// Finds the windows in files and folders that a backend has not had yet, each once.
// Context: waits on the disk; never in a signal handler. Threads: one at a time.
#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "base/hash_map.h"
#include "base/log.h"
#include "output/push/receipt.h"

namespace prof {

class Watcher {
 public:
  struct Found {
    std::string path;  // Absolute.
    int64_t modified_ns;
    int64_t length_ns;  // 0 if its header does not say.
  };

  Watcher(std::vector<std::string> inputs, Receipts receipts, bool wants_refused, Log& log)
      : inputs_(std::move(inputs)),
        receipts_(std::move(receipts)),
        wants_refused_(wants_refused),
        log_(log) {}

  // Those that are new or have changed since the last call, oldest first. In a folder they are
  // finished JFR and pprof files, and the JFR journals of processes that have ended.
  std::vector<Found> Look();

  // Of the windows that were passed over for their receipts.
  size_t sent_before() const { return sent_before_; }
  size_t refused_before() const { return refused_before_; }
  bool has_unreadable_input() const { return !unreadable_.empty(); }

 private:
  void LookAt(const std::string& input);
  void Consider(const std::filesystem::path& path);

  const std::vector<std::string> inputs_;
  const Receipts receipts_;
  const bool wants_refused_;
  Log& log_;
  // The number of the look that last saw each version of a file.
  HashMap<uint64_t, uint64_t> seen_;
  uint64_t looks_ = 0;
  std::vector<Found> found_;
  std::set<std::string> unreadable_;
  size_t sent_before_ = 0;
  size_t refused_before_ = 0;
};

}  // namespace prof
