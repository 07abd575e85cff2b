// Deletes the oldest files of a pattern, this run's and others', to keep within `keep`, `maxsize`,
// `maxage` and the default folder's cap. See docs/retention.md.
// Context: waits on the disk; never in a signal handler. Threads: one at a time.
// It deletes only this user's files that bear libprof's mark (output/file_mark.h), and never the
// newest window, or a file that a live writer holds.
// However many files there are, it remembers only their totals and the oldest few thousand.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "base/log.h"
#include "output/settings.h"

namespace prof {

class Retention {
 public:
  // `settings` as returned by ResolveOutput.
  Retention(const OutputSettings& settings, const Surroundings& surroundings, Log& log);
  ~Retention();

  // A window that will have this name has begun. The first call applies the limits, so that they
  // hold even for a program that is always killed before it finishes a window.
  void AfterOpening(const std::string& path);
  // One of a window's files has just got this name, which may be in another folder than the
  // pattern's.
  void AfterWriting(const std::string& path);

  size_t files_deleted() const;

 private:
  class Series;
  std::vector<std::unique_ptr<Series>> series_;
  bool has_opened_ = false;
};

}  // namespace prof
